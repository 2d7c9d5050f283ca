pytest_plugins = ["running"]
