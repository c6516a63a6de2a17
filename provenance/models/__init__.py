"""Hugging Face models. Only the modules that run one import torch or transformers."""
