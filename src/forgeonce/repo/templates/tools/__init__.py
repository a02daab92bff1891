"""The program that fills in another tool's template, in a process of its own that is given no token.

`program` reads a job (see `exchange`), stops the clock, enters its `confinement`, and calls
`with_copier`, `with_cookiecutter` or `backstage`. The last has no library in Python, so `backstage_form`
checks its parameters and `nunjucks` renders its files. `untrusted` decides about code that may not run.
"""
