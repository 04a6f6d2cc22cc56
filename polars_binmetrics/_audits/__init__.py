"""The public audits. Each opens a study, asks it questions, and judges the answers."""
