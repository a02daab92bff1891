"""What became of the bot's threads, rule by rule. It writes nothing.

`addresses` finds the forge in the URLs, and `survey` reads their repositories. `authors` tells which accounts
are the bot, and `tally` counts their threads. Those two are pure.
"""
