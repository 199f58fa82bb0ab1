"""hdforge"""
