"""Each public audit opens a study, asks it questions, and gives verdicts on the answers."""
