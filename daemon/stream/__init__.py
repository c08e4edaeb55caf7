"""The live side: Kafka in, Kafka out.

broker.Reader -> messages -> Partition (one engine) -> observers -> broker.Writer -> Checkpoint
"""
