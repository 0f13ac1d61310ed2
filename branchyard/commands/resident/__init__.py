"""Runs a command in a process that has imported its libraries already, which is most of a short command's time.

The embedded services keep one such process, the resident. It forks for each caller, and the fork takes on the caller's
arguments, variables, folder and open files. Wherever that could make a difference, the caller runs the command itself.

    the fork sends    its pid and its circumstances
    the caller sends  its descriptors with one byte, and then the rest of its request
    the fork sends    the exit status as one byte
"""
