"""A sample of news. A language model wrote and labelled it; every place and event is invented."""

from pathlib import Path

PATH = Path(__file__).with_name("news.jsonl")
