"""The fault campaign: seeded histories of faults and people's actions, judged from the forge's side.

An episode is one merge request or one repository, and many runs of the product against it. What a run claims
is compared with the front's log and the `World`; receipts' operations and markers are never consulted.
"""
