"""The services that Branchyard installs and runs by itself when no server is set."""
