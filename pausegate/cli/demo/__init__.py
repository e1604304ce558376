"""`pausegate demo`: the supplier onboarding example, on real processes, with every claim checked."""
