"""Tests the HTML report in Chromium."""
