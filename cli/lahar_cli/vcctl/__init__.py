"""`vcctl`: the commands, flags and output that scripts written for Volcano rely on."""
