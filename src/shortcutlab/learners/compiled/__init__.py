"""The compiled learner: one hidden layer on Boolean inputs."""
