"""From a template to one commit.

`sources` lists a template's files, less those of a folder that are `ignored`. `compiler` gives each its path,
has `rendering` fill it in the `sandbox`, and writes the commit. `foreign` refuses other tools' templates.
"""
