"""The ways to correct for a field, one a file.

Each has `propose(shift)`, which returns the proposals that suit what the shift test found, and
`describe(candidates, weighing)`, which says in plain words whether it was kept. `clusters` refines them all.
"""

from fieldwise.adaptation.corrections import drift, shares

CORRECTIONS = (shares, drift)
