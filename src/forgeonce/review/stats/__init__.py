"""What became of the bot's threads, rule by rule. It writes nothing.

`addresses` finds the forges in the URLs, `visits` gives each forge its token, and `survey` reads their
repositories. `authors` tells which accounts are the bot, and `tally` counts their threads. Both are pure.
"""
