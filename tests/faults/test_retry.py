import pytest

from support import doubt, fractures, held, write

SHOP = """
    import os, socket
    server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
    while True:
        with server.accept()[0] as client:
            if order := client.recv(99):
                with open("charges", "ab+") as charges:
                    charges.seek(0)
                    if order not in charges.read() or not os.environ.get("KEYED"):
                        charges.write(order)
                client.sendall(b"ok")
"""
CLIENT = """
    import os, socket
    shop = socket.create_connection(("127.0.0.1", int(os.environ["SHOP_PORT"])))
    shop.sendall(b"order")
    shop.recv(2)
"""


def test_a_client_that_changes_no_file_is_run_again():
    write("shop.py", SHOP)
    write("client.py", CLIENT)
    keys = {"run": "python3 -S client.py", "fault": "retry", "check": "grep -qx order charges"}
    keys["service"] = {"shop": {"start": "python3 -S shop.py"}}
    assert "`run` finishes, then a second run" in fractures(keys)[0].title
    assert held(keys, env={"KEYED": "yes"}).points == 4  # Before, during and after its request, and at the end.
    assert "no point" in doubt(keys, run="true", check="test ! -e charges")


@pytest.mark.parametrize("invariant", [{"observe": "cat d/f 2>&-; true"}, {"atomic": "d/f"}])
def test_a_second_run_that_fails_may_not_undo_one_that_succeeded(invariant):
    keys, save = invariant | {"fault": "retry"}, "mkdir d && echo x > d/t && mv d/t d/f"
    assert fractures(keys, run=f"{save} || {{ rm -r d; false; }}")[0].observed.startswith("`run` succeeded, but")
    held(keys, run=save)
