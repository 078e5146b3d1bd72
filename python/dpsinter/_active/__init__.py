"""Distillation that learns actively: the student's own dynamics choose what the teacher labels."""
