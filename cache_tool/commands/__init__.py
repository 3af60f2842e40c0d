"""A module a command: its docstring is its help, ``configure`` adds its arguments, ``run`` gives its status."""
