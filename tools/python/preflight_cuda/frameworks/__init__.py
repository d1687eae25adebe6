"""The hooks of each framework. None of them imports its framework before the program does."""
