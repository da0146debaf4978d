"""Commands and their output: the only code that prints or exits."""

import gc

# Imports make many objects and no garbage, and collecting adds a fifth to `plan`'s time. This stands here to
# come before click is imported.
gc.set_threshold(200_000)
