"""The engine's generator and nothing else, whose speed is the ceiling of the engine's.

Each column of a uint32 array of four rows is a counter, which goes through the generator again and again.
"""

KEY = (0xA4093822, 0x299F31D0)
