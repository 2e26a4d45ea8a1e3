"""What a user's tools share: reading manifests, requests with the user's credentials, and views of the objects."""
