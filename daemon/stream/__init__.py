"""The live side: Kafka in, Kafka out.

broker.Reader -> messages -> Partition (one engine) -> outputs -> broker.Writer -> Checkpoint
"""
