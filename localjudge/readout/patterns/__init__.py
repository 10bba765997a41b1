"""The readout of localjudge-1, and of any model that names none: patterns choose each route.

Its prompts are frozen, since users' calibrations and recordings rest on them.
"""
