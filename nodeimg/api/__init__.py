"""Project and Cluster: the one owner of each job from start to end."""
