"""From a template to one commit.

`template_files` lists the files, less those of a folder that are `ignored`. `foreign` tells whether it was
written for another tool. If so, `generating` has one of the `tools` fill it in; if not, `rendering` fills
it in the `sandbox`. `compiler` writes the commit, and `earlier_run` finds one that was made from the same
recipe. `questions` tells `init` which values are wanted, and `secret_values` keeps some of them out of sight.
"""
