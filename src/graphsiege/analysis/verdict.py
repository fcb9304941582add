class Verdict: ...


def audit_verdict(*a):
    return None
