"""A system test runs these, with CASEWORK_SERVER set to a new server that has tests/tests/system/clients/app.yaml."""

import json
import os
from decimal import Decimal
from enum import Enum
from unittest import TestCase

from casework import Client, Problem, Unreachable
from casework._json import dumps, float_if_exact
from casework.types import NewCase
from mock_server import mock

server = os.environ["CASEWORK_SERVER"]
client = Client(server)


class ClientTest(TestCase):
    def test_a_list_is_paged_to_its_end_and_text_in_its_query_stays_text(self):
        index = {"customer": "a&open=false #[é]+%20"}
        cases = [{"type": "Task", "data": data} for data in [*[index] * 5, {"customer": "a"}]]
        ids = client.create_batch({"cases": cases})["ids"]
        listing = client.list_cases(index=index, limit=2, open=True, stage=None)
        self.assertCountEqual([each["id"] for each in listing], ids[:5])
        self.assertEqual(len(list(listing.pages())), 3)
        self.assertEqual(client.list_cases(index=index, limit=0).page()["total"], 5)
        self.assertEqual(len(client.export_cases(index=index).splitlines()), 6)
        self.assertRaisesRegex(TypeError, "index.customer", client.list_cases(index={"customer": None}).page)

    def test_text_in_a_path_stays_text(self):
        client.create_case({"type": "Task", "id": "real"})
        for text in ["real/why", "real?", "real#", "../queues", "..", "{id}", "re%61l"]:
            with self.assertRaises(Problem) as refused:
                client.show_case(text)
            self.assertEqual((refused.exception.status, text in refused.exception.detail), (404, True))

    def test_a_file_is_bytes_both_ways(self):
        case, name, content = client.create_case({"type": "Task"})["id"], "é {name}?#.bin", bytes(range(256))
        self.assertEqual(client.upload_file(case, name, content)["files"][0]["name"], name)
        self.assertEqual(client.download_file(case, name), content)
        self.assertEqual(client.delete_file(case, name)["files"], [])

    def test_a_refusal_is_a_problem_with_its_faults(self):
        with self.assertRaisesRegex(Problem, r"422.*pillows") as refused:
            client.create_case({"type": "Task", "data": {"pillows": "two"}})
        self.assertEqual(refused.exception.errors[0]["field"], "data.pillows")

    def test_an_operator_claims_and_performs_a_task(self):
        zoe = client.acting_as("Zoë 李")
        client.create_batch({"cases": [{"type": "Task"}] * 2})
        self.assertIsNone(zoe.claim_next({"workbaskets": ["empty"]}))
        task = zoe.claim_next({"workbaskets": ["desk"]})
        done = zoe.perform(task["case"], {"assignment": task["id"], "action": "finish"})
        self.assertEqual((done["status"], done["updated_by"]), ("Resolved-Completed", "Zoë 李"))
        self.assertGreater(client.list_assignments(workbasket=["empty", "desk"]).page()["total"], 0)

    def test_numbers_come_back_as_they_were_sent(self):
        data = {"customer": 12345678901234567891, "sum": Decimal("1234567890123456.78"), "price": 19.9}
        made = client.create_case({"type": "Task", "data": data})
        self.assertEqual([each["data"] for each in client.list_cases(index={"customer": data["customer"]})], [data])
        self.assertEqual(Client(server, parse_float=Decimal).show_case(made["id"])["data"]["price"], Decimal("19.9"))

    def test_a_fraction_is_a_float_only_if_that_alters_nothing(self):
        for text in ["19.90", "0.0", "0.30000000000000004", "1e-300", "2.50000000000000000000"]:
            self.assertIs(type(float_if_exact(text)), float)
        for text in ["0.1000000000000000001", "9007199254740993.0", "1E+400", "1.5E-400", "1.2345E-323"]:
            self.assertEqual(dumps([float_if_exact(text)]), f"[{text}]")
        for value in [float("inf"), Decimal("NaN"), {1}]:
            self.assertRaises((TypeError, ValueError), dumps, value)

    def test_a_signal_finds_its_case_by_a_key_and_is_listed_until_then(self):
        client.send_signals({"signal": "arrived", "key": 7, "data": {"by": "van"}})
        while not (kept := list(client.list_signals())):
            pass
        self.assertEqual([each["key"] for each in kept], ["7"])
        parcel = client.create_case({"type": "Parcel", "data": {"reference": "7"}})
        while parcel["resolved_at"] is None:
            parcel = client.show_case(parcel["id"])
        self.assertEqual(parcel["data"]["arrival"], {"by": "van"})

    def test_a_call_is_taken_by_one_client_and_finished_by_another(self):
        client.create_case({"type": "Job", "data": {"action": "manual", "input": {}}})
        [call] = client.take_calls({"actions": ["manual"], "wait": "60s"})["calls"]
        reply = Client(server).finish_calls({"results": [{"token": call["token"], "output": 1}]})
        self.assertEqual(reply, {"refused": []})

    def test_a_post_whose_reply_is_lost_is_repeated_and_happens_once(self):
        paths = []

        def lossy(request, body):
            reply = client.create_case(json.loads(body), idempotency_key=request.headers["Idempotency-Key"])
            paths.append(request.path)
            return [None, (503, {}), (201, reply)][len(paths) - 1]

        made = Client(f"{mock(self, lossy)}/prefix/").create_case({"type": "Task", "data": {"customer": "once"}})
        self.assertEqual(paths, ["/prefix/v1/cases"] * 3)
        self.assertEqual([each["id"] for each in client.list_cases(index={"customer": "once"})], [made["id"]])

    def test_repeating_ends_with_the_last_error(self):
        busy = Client(mock(self, lambda *_: (502, "no upstream")), retry_for=0.05)
        self.assertRaisesRegex(Problem, "502.*no upstream", busy.whoami)
        self.assertRaisesRegex(Unreachable, "no reply from", Client(mock(self, lambda *_: None), retry_for=0).whoami)

    def test_an_enum_of_texts_is_sent_as_its_value(self):
        member = Enum("Names", {"ONE": "member"}, type=str).ONE
        client.create_case(NewCase(type="Task", id=member, data={"customer": member}))
        self.assertEqual(list(client.list_cases(index={"customer": member})), [client.show_case(member)])

    def test_no_error_shows_a_secret_and_a_token_may_end_in_a_newline(self):
        for options in [{"server": "ana:secret@host"}, {"token": "secret\nmore"}]:
            with self.assertRaises(ValueError) as refused:
                Client(**options)
            self.assertNotIn("secret", repr(refused.exception))
        echo = mock(self, lambda request, _: (200, request.headers["Authorization"]))
        self.assertEqual(Client(echo, "secret\n").whoami(), "Bearer secret")
