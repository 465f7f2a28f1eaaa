"""Coders' files: interval tables, ELAN and BORIS, in and out."""
