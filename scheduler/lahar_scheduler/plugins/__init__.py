"""One module or folder for each plugin of the configuration file. `registry` lists them."""
