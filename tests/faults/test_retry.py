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
    assert held(keys, env={"KEYED": "yes"}).points == 1
    assert "no point" in doubt(keys, run="true", check="test ! -e charges")
