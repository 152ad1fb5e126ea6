from lantern import client, clock


def test_health():
    assert client.get("/health").status == 200
