"""`make chaos`: a seeded workload under faults, judged from outside. See docs/guarantees.md."""
