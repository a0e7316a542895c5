"""How well a model represents each entity of a set, and what explains the differences.

    stimuli        the texts that every model is shown, prepared once
    measurement   one checkpoint and the stimuli, to small tables
    analysis      those tables, to the tables of statistics
    findings      the statistics, to sentences
    comparison    several models' tables, to their differences
    guarantees    a model's tables and the user's requirements, to verdicts

Only `measurement` and the criteria that it calls need a model.
"""
