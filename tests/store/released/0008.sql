-- A whole review at schema 0008, a test that waits for hardware, and a job in hand.
-- Only the first few jobs and runs are kept.
BEGIN TRANSACTION;
CREATE TABLE agenda (
	investigation_id INTEGER NOT NULL, 
	priority INTEGER NOT NULL, 
	paused BOOLEAN NOT NULL, 
	due_at DATETIME, 
	wakes INTEGER NOT NULL, 
	waiting TEXT, 
	trouble TEXT, 
	failures INTEGER NOT NULL, 
	CONSTRAINT pk_agenda PRIMARY KEY (investigation_id), 
	CONSTRAINT fk_agenda_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "agenda" VALUES(1,1000,0,'2026-12-25 20:24:53.490786',90,NULL,NULL,0);
INSERT INTO "agenda" VALUES(2,1000,0,NULL,1,NULL,NULL,0);
INSERT INTO "agenda" VALUES(3,1000,0,'2026-12-25 17:24:53.828251',1,NULL,NULL,0);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0008');
CREATE TABLE approvals (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	command_id INTEGER NOT NULL, 
	approver TEXT NOT NULL, 
	words TEXT NOT NULL, 
	"commit" TEXT NOT NULL, 
	title TEXT NOT NULL, 
	body TEXT NOT NULL, 
	branch TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	sent_at DATETIME, 
	thread_id INTEGER, 
	compare_url TEXT, 
	look_at DATETIME, 
	voided_at DATETIME, 
	voided_because TEXT, 
	retracted BOOLEAN NOT NULL, 
	CONSTRAINT pk_approvals PRIMARY KEY (id), 
	CONSTRAINT fk_approvals_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT uq_approvals_command_id UNIQUE (command_id), 
	CONSTRAINT fk_approvals_command_id FOREIGN KEY(command_id) REFERENCES commands (id), 
	CONSTRAINT fk_approvals_thread_id FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "approvals" VALUES(1,1,4,'maintainer','','1437a0f4c117816430dbf90de9fdcdcddaa28b91','Restore the state that test_b_override changes','Fixes #1

Written by triage, a program, from its records.

**Proved fix for `TestPlanner.test_default`.** The patch adds a clean-up to `test_b_override` for the variable BLOCK. With additions by maintainer.

**Failed in CI at** `test/test_planner.py:20`, assertion 2 of 2: `self.assertEqual(planner.block_size(), 128)`. [the log of job 1004, line 28](https://github.com/acme/widgets/actions/runs/1003/job/1004)

```text
>       self.assertEqual(planner.block_size(), 128)
E       AssertionError: 32 != 128
test/test_planner.py:20: AssertionError
```

**Cause: test order.** It passes alone, and fails after `TestPlanner.test_b_override`. What is left behind: the variable BLOCK (unset, then ''32''). With that undone, the test passes. It has failed so since `86b4839be6`, the first commit here with the test.

| Code | Test run | Failed | Rate (95% interval) | Fresh |
| --- | --- | --- | --- | --- |
| main | after the polluter | 13 of 13 | 100% (75% to 100%) | 1 |
| main | alone | 0 of 4 |  | 1 |
| patched | after the polluter | 0 of 1 |  | 1 |
| patched | in CI''s order | 0 of 1 |  | 1 |

Main is `86b4839be6`.

**Machines.** No difference from CI''s is known.

|  | CI | Here |
| --- | --- | --- |
| Runner | `linux.2xlarge` | no label |
| System | Linux | Linux, AMD EPYC (2 CPUs) |
| Python | 3.11.7 | 3.11.7 |

**Reproduce** (at `86b4839be6`)

```sh
python -m pytest test/test_planner.py::TestPlanner::test_b_override test/test_planner.py::TestPlanner::test_default
```

**Still unknown.**

- Whether it passes in CI itself: none of these runs was made there.

<details><summary>The gate''s checks</summary>

| Check | Result | Evidence |
| --- | --- | --- |
| failed before | passed | Without the patch it failed 13 of 13 runs after the polluter: it failed at test/test_planner.py:20 (AssertionError: 32 != 128). |
| passes after | passed | It passed 1 of 1 run after the polluter, and 1 of 1 in CI''s order, each in a fresh process. The chance of that by luck is 0.95%. |
| really ran | passed | It reached test/test_planner.py:24, where it failed before, and imported no patched file from outside the checkout. |
| can still fail | passed | test_default is unchanged, and fails when `block_size` gives a wrong value. test_b_override caught 8 of 8 planted faults, and missed none that the old test caught. |
| weakens nothing | passed | Nothing was found that is swallowed, retried, skipped, dropped, mocked or loosened; no assertion is rewritten. |
| other platforms and neighbours | passed | All that passed in test/test_planner.py still passes. Neighbours run: 4 on Python 3.11.7. |
| words are true | passed | Its words cite no path, name, commit or figure. |
| small and clean | passed | It changes 1 file (+4 -0 lines). No lint command is configured. |

- The tests executed 2 of 2 changed statements.
- With the patch the test takes 0.0015 s (the median of 1 run).

</details>','triage/1-test_default-862359-upstream','2026-12-25 17:24:49.156029','2026-12-25 17:24:49.564631',2,NULL,NULL,NULL,NULL,0);
CREATE TABLE ci (
	thread_id INTEGER NOT NULL, 
	"commit" TEXT NOT NULL, 
	since DATETIME NOT NULL, 
	pending INTEGER NOT NULL, 
	needs_approval BOOLEAN NOT NULL, 
	labels JSON NOT NULL, 
	CONSTRAINT pk_ci PRIMARY KEY (thread_id), 
	CONSTRAINT fk_ci_thread_id FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "ci" VALUES(1,'1437a0f4c117816430dbf90de9fdcdcddaa28b91','2026-12-25 17:24:48.974752',0,0,'{}');
INSERT INTO "ci" VALUES(2,'1437a0f4c117816430dbf90de9fdcdcddaa28b91','2026-12-25 17:24:50.526956',0,0,'{}');
CREATE TABLE ci_jobs (
	id INTEGER NOT NULL, 
	thread_id INTEGER NOT NULL, 
	github_id BIGINT NOT NULL, 
	"commit" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	url TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	basis TEXT NOT NULL, 
	signature TEXT, 
	excerpt TEXT, 
	sightings JSON, 
	seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_ci_jobs PRIMARY KEY (id), 
	CONSTRAINT uq_ci_jobs_thread_id_github_id UNIQUE (thread_id, github_id), 
	CONSTRAINT fk_ci_jobs_thread_id FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "ci_jobs" VALUES(1,2,1026,'1437a0f4c117816430dbf90de9fdcdcddaa28b91','disk / test','https://github.com/acme/widgets/actions/runs/1025/job/1026','broken-trunk','test_space fails with the same signature on the merge base.','e500accbf019543be44130ce',NULL,NULL,'{"platforms": ["linux"], "tests": {}}','2026-12-25 17:24:51.245653');
CREATE TABLE commands (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	investigation_id INTEGER, 
	name TEXT NOT NULL, 
	text TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	comment_id INTEGER, 
	written_at DATETIME NOT NULL, 
	received_at DATETIME NOT NULL, 
	admitted BOOLEAN NOT NULL, 
	answer TEXT, 
	refused BOOLEAN NOT NULL, 
	answered_at DATETIME, 
	CONSTRAINT pk_commands PRIMARY KEY (id), 
	CONSTRAINT uq_commands_key UNIQUE ("key"), 
	CONSTRAINT fk_commands_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_commands_comment_id FOREIGN KEY(comment_id) REFERENCES comments (id)
);
INSERT INTO "commands" VALUES(1,'reviewer/widgets:conversation:1013:0',1,'fix','','maintainer','github',4,'2026-12-25 17:24:36.000000','2026-12-25 17:24:36.339501',1,'**1 of 2 addressed.**

**Addressed.** maintainer: "Suggests `# One element takes one block.`" The given change is in `0243d8aaea`, which passed the gate. [Commit](https://github.com/reviewer/widgets/pull/1/commits/0243d8aaea020072e1c133bb8b62ab5fd43fe697)

**Declined.** maintainer: "Suggests `self.assertIn(planner.block_size(), (32, 128))`" The gate refused it, on the check weakens nothing: Loosened assertion at test/test_planner.py:23 "self.assertIn(planner.block_size(), (32, 128))": it now accepts any of (32, 128).
',0,'2026-12-25 17:24:42.335461');
INSERT INTO "commands" VALUES(2,'reviewer/widgets:conversation:1016:0',1,'pause','','maintainer','github',5,'2026-12-25 17:24:43.000000','2026-12-25 17:24:42.606082',1,'**Paused.** Running work is being stopped, and nothing will be pushed. Other commands wait until `/agent resume` or `/agent fix TEXT`.
',0,'2026-12-25 17:24:42.622403');
INSERT INTO "commands" VALUES(3,'reviewer/widgets:conversation:1018:0',1,'fix','Say why the clean-up is there.

```diff
+    # BLOCK is read at each call, so it must not outlive this test.
     def test_b_override(self):
```','maintainer','github',6,'2026-12-25 17:24:43.000000','2026-12-25 17:24:43.007875',1,'**1 of 1 addressed.**

**Addressed.** maintainer: "Say why the clean-up is there. (code)" The given change is in `1437a0f4c1`, which passed the gate. [Commit](https://github.com/reviewer/widgets/pull/1/commits/1437a0f4c117816430dbf90de9fdcdcddaa28b91)
',0,'2026-12-25 17:24:48.578886');
INSERT INTO "commands" VALUES(4,'reviewer/widgets:conversation:1020:0',1,'lgtm','','maintainer','github',7,'2026-12-25 17:24:49.000000','2026-12-25 17:24:48.881884',1,'**Approved `1437a0f4c1`.** It is upstream with the text shown. A later push voids this. Merging is up to you. [Upstream pull request](https://github.com/acme/widgets/pull/2)
',0,'2026-12-25 17:24:49.574515');
CREATE TABLE comments (
	id INTEGER NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	github_id BIGINT NOT NULL, 
	thread_start BIGINT, 
	author TEXT NOT NULL, 
	heeded BOOLEAN NOT NULL, 
	body TEXT NOT NULL, 
	url TEXT NOT NULL, 
	details JSON NOT NULL, 
	written_at DATETIME NOT NULL, 
	reaction TEXT, 
	CONSTRAINT pk_comments PRIMARY KEY (id), 
	CONSTRAINT uq_comments_repository_kind_github_id UNIQUE (repository, kind, github_id)
);
INSERT INTO "comments" VALUES(1,'reviewer/widgets',1,'conversation',1008,NULL,'maintainer',1,'Which assertion failed in CI?','https://github.com/reviewer/widgets/pull/1#issuecomment-1008','{"repository": "reviewer/widgets", "number": 1, "kind": "conversation", "id": 1008, "node_id": "N_1008", "author": {"login": "maintainer", "id": 245448194, "is_bot": false}, "body": "Which assertion failed in CI?", "url": "https://github.com/reviewer/widgets/pull/1#issuecomment-1008", "created": "2026-12-25T17:24:35+00:00", "updated": "2026-12-25T17:24:35+00:00", "edited": false, "path": null, "line": null, "start_line": null, "original_line": null, "original_start_line": null, "side": null, "diff_hunk": null, "original_commit": null, "in_reply_to": null, "review_id": null, "commit": null, "state": null}','2026-12-25 17:24:35.000000',NULL);
INSERT INTO "comments" VALUES(2,'reviewer/widgets',1,'inline',1010,1010,'maintainer',1,'```suggestion
    # One element takes one block.
    def test_c_single(self):
```','https://github.com/reviewer/widgets/pull/1#discussion_r1010','{"repository": "reviewer/widgets", "number": 1, "kind": "inline", "id": 1010, "node_id": "N_1010", "author": {"login": "maintainer", "id": 245448194, "is_bot": false}, "body": "```suggestion\n    # One element takes one block.\n    def test_c_single(self):\n```", "url": "https://github.com/reviewer/widgets/pull/1#discussion_r1010", "created": "2026-12-25T17:24:35+00:00", "updated": "2026-12-25T17:24:35+00:00", "edited": false, "path": "test/test_planner.py", "line": 17, "start_line": null, "original_line": 17, "original_start_line": null, "side": "RIGHT", "diff_hunk": "@@ -1,27 +1,29 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n \n class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n     def test_c_single(self):", "original_commit": "3f3005fbcfb26c3216a7e30b589790161c4812b3", "in_reply_to": null, "review_id": 1009, "commit": "3f3005fbcfb26c3216a7e30b589790161c4812b3", "state": null}','2026-12-25 17:24:35.000000',NULL);
INSERT INTO "comments" VALUES(3,'reviewer/widgets',1,'inline',1012,1012,'maintainer',1,'```suggestion
        self.assertIn(planner.block_size(), (32, 128))
```','https://github.com/reviewer/widgets/pull/1#discussion_r1012','{"repository": "reviewer/widgets", "number": 1, "kind": "inline", "id": 1012, "node_id": "N_1012", "author": {"login": "maintainer", "id": 245448194, "is_bot": false}, "body": "```suggestion\n        self.assertIn(planner.block_size(), (32, 128))\n```", "url": "https://github.com/reviewer/widgets/pull/1#discussion_r1012", "created": "2026-12-25T17:24:35+00:00", "updated": "2026-12-25T17:24:35+00:00", "edited": false, "path": "test/test_planner.py", "line": 22, "start_line": null, "original_line": 22, "original_start_line": null, "side": "RIGHT", "diff_hunk": "@@ -1,27 +1,29 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n \n class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n     def test_default(self):\n         self.assertGreater(planner.block_size(), 0)\n         self.assertEqual(planner.block_size(), 128)", "original_commit": "3f3005fbcfb26c3216a7e30b589790161c4812b3", "in_reply_to": null, "review_id": 1011, "commit": "3f3005fbcfb26c3216a7e30b589790161c4812b3", "state": null}','2026-12-25 17:24:35.000000',NULL);
INSERT INTO "comments" VALUES(4,'reviewer/widgets',1,'conversation',1013,NULL,'maintainer',1,'/agent fix','https://github.com/reviewer/widgets/pull/1#issuecomment-1013','{"repository": "reviewer/widgets", "number": 1, "kind": "conversation", "id": 1013, "node_id": "N_1013", "author": {"login": "maintainer", "id": 245448194, "is_bot": false}, "body": "/agent fix", "url": "https://github.com/reviewer/widgets/pull/1#issuecomment-1013", "created": "2026-12-25T17:24:36+00:00", "updated": "2026-12-25T17:24:36+00:00", "edited": false, "path": null, "line": null, "start_line": null, "original_line": null, "original_start_line": null, "side": null, "diff_hunk": null, "original_commit": null, "in_reply_to": null, "review_id": null, "commit": null, "state": null}','2026-12-25 17:24:36.000000',NULL);
INSERT INTO "comments" VALUES(5,'reviewer/widgets',1,'conversation',1016,NULL,'maintainer',1,'/agent pause','https://github.com/reviewer/widgets/pull/1#issuecomment-1016','{"repository": "reviewer/widgets", "number": 1, "kind": "conversation", "id": 1016, "node_id": "N_1016", "author": {"login": "maintainer", "id": 245448194, "is_bot": false}, "body": "/agent pause", "url": "https://github.com/reviewer/widgets/pull/1#issuecomment-1016", "created": "2026-12-25T17:24:43+00:00", "updated": "2026-12-25T17:24:43+00:00", "edited": false, "path": null, "line": null, "start_line": null, "original_line": null, "original_start_line": null, "side": null, "diff_hunk": null, "original_commit": null, "in_reply_to": null, "review_id": null, "commit": null, "state": null}','2026-12-25 17:24:43.000000',NULL);
INSERT INTO "comments" VALUES(6,'reviewer/widgets',1,'conversation',1018,NULL,'maintainer',1,'/agent fix following this:

Say why the clean-up is there.

```diff
+    # BLOCK is read at each call, so it must not outlive this test.
     def test_b_override(self):
```
','https://github.com/reviewer/widgets/pull/1#issuecomment-1018','{"repository": "reviewer/widgets", "number": 1, "kind": "conversation", "id": 1018, "node_id": "N_1018", "author": {"login": "maintainer", "id": 245448194, "is_bot": false}, "body": "/agent fix following this:\n\nSay why the clean-up is there.\n\n```diff\n+    # BLOCK is read at each call, so it must not outlive this test.\n     def test_b_override(self):\n```\n", "url": "https://github.com/reviewer/widgets/pull/1#issuecomment-1018", "created": "2026-12-25T17:24:43+00:00", "updated": "2026-12-25T17:24:43+00:00", "edited": false, "path": null, "line": null, "start_line": null, "original_line": null, "original_start_line": null, "side": null, "diff_hunk": null, "original_commit": null, "in_reply_to": null, "review_id": null, "commit": null, "state": null}','2026-12-25 17:24:43.000000',NULL);
INSERT INTO "comments" VALUES(7,'reviewer/widgets',1,'conversation',1020,NULL,'maintainer',1,'/agent LGTM','https://github.com/reviewer/widgets/pull/1#issuecomment-1020','{"repository": "reviewer/widgets", "number": 1, "kind": "conversation", "id": 1020, "node_id": "N_1020", "author": {"login": "maintainer", "id": 245448194, "is_bot": false}, "body": "/agent LGTM", "url": "https://github.com/reviewer/widgets/pull/1#issuecomment-1020", "created": "2026-12-25T17:24:49+00:00", "updated": "2026-12-25T17:24:49+00:00", "edited": false, "path": null, "line": null, "start_line": null, "original_line": null, "original_start_line": null, "side": null, "diff_hunk": null, "original_commit": null, "in_reply_to": null, "review_id": null, "commit": null, "state": null}','2026-12-25 17:24:49.000000',NULL);
CREATE TABLE daily_runs (
	day TEXT NOT NULL, 
	runs INTEGER NOT NULL, 
	seconds DOUBLE NOT NULL, 
	CONSTRAINT pk_daily_runs PRIMARY KEY (day)
);
INSERT INTO "daily_runs" VALUES('2026-12-25',75,13.841);
CREATE TABLE deliveries (
	id INTEGER NOT NULL, 
	guid TEXT NOT NULL, 
	event TEXT NOT NULL, 
	payload JSON, 
	received_at DATETIME NOT NULL, 
	handled_at DATETIME, 
	CONSTRAINT pk_deliveries PRIMARY KEY (id), 
	CONSTRAINT uq_deliveries_guid UNIQUE (guid)
);
INSERT INTO "deliveries" VALUES(1,'fa802e8d-09af-4c45-ae2c-cbb2d282c247','push',NULL,'2026-12-25 17:24:34.963178','2026-12-25 17:24:34.984370');
INSERT INTO "deliveries" VALUES(2,'fd87bd2f-5184-4ff8-90cc-85e39928072a','pull_request',NULL,'2026-12-25 17:24:35.023348','2026-12-25 17:24:35.041921');
INSERT INTO "deliveries" VALUES(3,'dfb06c51-30cc-4e3f-be89-652a13111a59','issue_comment',NULL,'2026-12-25 17:24:35.589358','2026-12-25 17:24:35.717749');
CREATE TABLE disabled (
	id INTEGER NOT NULL, 
	repository TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	test TEXT NOT NULL, 
	platforms TEXT NOT NULL, 
	disabled_at DATETIME NOT NULL, 
	enabled_at DATETIME, 
	investigation_id INTEGER, 
	identity TEXT NOT NULL, 
	named JSON NOT NULL, 
	skip TEXT, 
	seen_at DATETIME NOT NULL, 
	held BOOLEAN NOT NULL, 
	approved_by TEXT, 
	has_news BOOLEAN NOT NULL, 
	retries INTEGER NOT NULL, 
	refutes_id INTEGER, 
	CONSTRAINT pk_disabled PRIMARY KEY (id), 
	CONSTRAINT fk_disabled_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_disabled_refutes_id FOREIGN KEY(refutes_id) REFERENCES landings (id)
);
INSERT INTO "disabled" VALUES(1,'acme/widgets',1,'TestPlanner::test_default','linux','2026-12-25 17:24:19.000000','2026-12-25 17:24:51.000000',1,'adbfce1b20827be8dcbcd3b9','{"name": "test_default", "suite": "TestPlanner", "platforms": ["linux"]}',NULL,'2026-12-25 17:24:23.812370',0,NULL,0,0,NULL);
INSERT INTO "disabled" VALUES(2,'acme/widgets',3,'TestPlanner::test_single','rocm','2026-12-25 17:24:53.000000',NULL,2,'0291843d1f2d736cd8b250b2','{"name": "test_single", "suite": "TestPlanner", "platforms": ["rocm"]}',NULL,'2026-12-25 17:24:53.737514',0,NULL,1,0,NULL);
INSERT INTO "disabled" VALUES(3,'acme/widgets',4,'TestPlanner::test_grid','linux','2026-12-25 17:24:53.000000',NULL,3,'eb43c6eae7177e7a0bea351b','{"name": "test_grid", "suite": "TestPlanner", "platforms": ["linux"]}',NULL,'2026-12-25 17:24:53.896090',0,NULL,1,0,NULL);
CREATE TABLE dispatches (
	id INTEGER NOT NULL, 
	job_id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	queue TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	family TEXT, 
	cards INTEGER NOT NULL, 
	setup TEXT NOT NULL, 
	token TEXT NOT NULL, 
	orders JSON, 
	state TEXT NOT NULL, 
	sent BOOLEAN NOT NULL, 
	heeded BOOLEAN NOT NULL, 
	runner TEXT, 
	note TEXT, 
	created_at DATETIME NOT NULL, 
	due_at DATETIME NOT NULL, 
	started_at DATETIME, 
	heard_at DATETIME, 
	ended_at DATETIME, 
	CONSTRAINT pk_dispatches PRIMARY KEY (id), 
	CONSTRAINT fk_dispatches_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_dispatches_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "dispatches" VALUES(1,1,1,'local',265,'cpu',1,'fc983f2c7202709cc8e5b6b8','JKJHGw34y8dgYBTu6XsSxZ1NPmEqP0vQ',NULL,'answered',1,0,'local',NULL,'2026-12-25 17:24:24.699773','2026-12-25 17:24:24.697885','2026-12-25 17:24:24.722374','2026-12-25 17:24:25.138469','2026-12-25 17:24:25.166913');
INSERT INTO "dispatches" VALUES(2,2,1,'local',265,'cpu',1,'fc983f2c7202709cc8e5b6b8','eDKyrY-rWJC1cAKesxt1o-dgDcwL4QZ3',NULL,'answered',1,0,'local',NULL,'2026-12-25 17:24:25.276489','2026-12-25 17:24:25.276029','2026-12-25 17:24:25.296674','2026-12-25 17:24:25.428199','2026-12-25 17:24:25.451641');
INSERT INTO "dispatches" VALUES(3,3,1,'local',265,'cpu',1,'fc983f2c7202709cc8e5b6b8','XWUzBG5a9iXBEdGtl7oC9q7CY97Qmk7d',NULL,'answered',1,0,'local',NULL,'2026-12-25 17:24:25.546711','2026-12-25 17:24:25.546144','2026-12-25 17:24:25.628098','2026-12-25 17:24:25.730976','2026-12-25 17:24:25.739423');
INSERT INTO "dispatches" VALUES(50,50,3,'local',1000,'cpu',1,'fc983f2c7202709cc8e5b6b8','WV5JEq0qTkxnc0S0ZSsuYIAeoeVGZh7B','{"spec": {"version": 1, "experiment": "Observe", "parameters": {"label": "listing the tests", "conditions": [{"commit": "fff02e84aaf77539d040a3cdd52c72e779a80d7b", "python": "/opt/env/bin/python", "files": ["test/test_planner.py"], "collect_only": true}]}, "workplace": {"interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}], "limits": {"parallel_runs": 1}, "repository": {"review_repo": "reviewer/widgets", "pythons": ["/opt/env/bin/python"], "variables": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}, "sandbox": {"allow_unsandboxed": true}, "profile": {"withheld_variables": ["DISABLED_TESTS_FILE", "PYTORCH_TEST_RERUN_DISABLED_TESTS", "PYTORCH_TEST_SKIP_FAST", "EXPECTTEST_ACCEPT", "SLOW_TESTS_FILE", "PATH", "LD_*", "DYLD_*", "BASH_ENV", "ENV", "SHELL", "GIT_*", "PYTEST_*", "CC", "CXX", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTHONINSPECT", "PYTHONBREAKPOINT", "PYTHONPYCACHEPREFIX", "PYTHONPLATLIBDIR", "PYTHONEXECUTABLE", "GCONV_PATH", "BROWSER", "HOME", "USER", "LOGNAME", "PWD", "OLDPWD", "TMPDIR", "TMP", "TEMP", "HOSTNAME", "_", "GITHUB_*", "RUNNER_*", "ACTIONS_*", "BUILDKITE*", "AWS_*", "SCCACHE_*", "CONDA_*", "*_TOKEN", "*SECRET*", "*PASSWORD*", "*_KEY", "*_PROXY", "*_proxy", "VIRTUAL_ENV", "*_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "PR_BODY", "COMMIT_MESSAGES"], "host_variables": ["LD_LIBRARY_PATH", "CC", "CXX", "CUDA_HOME", "CUDA_PATH", "ROCM_HOME", "ROCM_PATH", "*_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "ONEAPI_*", "CMPLR_ROOT", "OCL_ICD_*", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"], "libraries": ["torch"], "compile_caches": ["torchinductor_*", ".triton", "triton"], "switches": {"with the math attention backend": {"torch.backends.cuda.enable_flash_sdp": false, "torch.backends.cuda.enable_mem_efficient_sdp": false, "torch.backends.cuda.enable_cudnn_sdp": false}, "with TF32 on": {"torch.backends.cuda.matmul.allow_tf32": true}, "with TF32 off": {"torch.backends.cuda.matmul.allow_tf32": false, "torch.backends.cudnn.allow_tf32": false}, "with deterministic algorithms": {"torch.use_deterministic_algorithms": true}, "with one compile thread": {"TORCHINDUCTOR_COMPILE_THREADS": "1"}}, "thread_variables": ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]}, "family": "cpu"}, "expected": {"kind": "assertion", "exception": "AssertionError", "message": "32 != 8", "sites": [{"file": "test/test_planner.py", "line": 23, "first_line": 23, "last_line": 23, "function": "TestPlanner.test_grid", "statement": "self.assertEqual(planner.grid(1000), 8)", "assertion": [1, 1], "owner": "TestPlanner.test_grid"}], "commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1"}, "seconds": 3600.0}, "repository": "acme/widgets", "path": "/var/lib/triage-home/clones/widgets-1001", "main": "fff02e84aaf77539d040a3cdd52c72e779a80d7b"}','waiting',1,0,NULL,NULL,'2026-12-25 17:24:54.185947','2026-12-25 17:24:54.181271',NULL,NULL,NULL);
CREATE TABLE facts (
	investigation_id INTEGER NOT NULL, 
	round INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	CONSTRAINT pk_facts PRIMARY KEY (investigation_id, round, name), 
	CONSTRAINT fk_facts_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "facts" VALUES(1,0,'request','{"main": "", "interpreters": [], "machine": "", "repository": "acme/widgets", "issue": {"title": "DISABLED test_default (__main__.TestPlanner)", "kind": "test", "number": 1, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/1", "body": "Platforms: linux\n\nSee [workflow logs](https://github.com/acme/widgets/actions/runs/1003/job/1004)", "tests": [{"name": "test_default", "suite": "TestPlanner", "platforms": ["linux"]}], "jobs": [1004]}, "test": {"name": "test_default", "suite": "TestPlanner", "platforms": ["linux"]}}');
INSERT INTO "facts" VALUES(1,1,'request','{"main": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}], "machine": "Linux, AMD EPYC (2 CPUs)", "repository": "acme/widgets", "issue": {"title": "DISABLED test_default (__main__.TestPlanner)", "kind": "test", "number": 1, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/1", "body": "Platforms: linux\n\nSee [workflow logs](https://github.com/acme/widgets/actions/runs/1003/job/1004)", "tests": [{"name": "test_default", "suite": "TestPlanner", "platforms": ["linux"]}], "jobs": [1004]}, "test": {"name": "test_default", "suite": "TestPlanner", "platforms": ["linux"]}, "evidence": {"failure": {"test": "test/test_planner.py::TestPlanner::test_default", "kind": "assertion", "exception": "AssertionError", "message": "32 != 128", "file": "test/test_planner.py", "line": 20, "statement": "self.assertEqual(planner.block_size(), 128)", "log_line": 28, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}], "numbers": {"actual": 32.0, "expected": 128.0}, "signature": "e8856295e6492704", "excerpt": "self = <test_planner.TestPlanner testMethod=test_default>\n    def test_default(self):\n        self.assertGreater(planner.block_size(), 0)\n>       self.assertEqual(planner.block_size(), 128)\nE       AssertionError: 32 != 128\ntest/test_planner.py:20: AssertionError"}, "environment": {"runner": "linux.2xlarge", "family": "cpu", "job_name": "test", "commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "3.11.7", "system": "linux", "workspace": "/ci/workspace", "framework": "pytest", "variables": {"GITHUB_WORKSPACE": "/ci/workspace"}}, "ran_before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "source": "the log of job 1004", "url": "https://github.com/acme/widgets/actions/runs/1003/job/1004", "copy": "evidence/04d4f1de7d2ded03399e28c1dd14b770c146fa2cde685584d1c6dc9cdf270d53.gz", "looked": [{"place": "the log of job 1004", "found": "the test failing"}]}, "ci_commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "placement": {"family": "cpu"}, "seat": {"placement": {"family": "cpu"}, "kind": "321c11736ab73d80a874eccc", "system": "Linux, AMD EPYC (2 CPUs)", "interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}]}}');
INSERT INTO "facts" VALUES(1,1,'target','{"plain": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "lift": [{"repository": "acme/widgets", "number": 1}]}, "withheld": ["GITHUB_WORKSPACE"], "sandboxed": true, "excerpt": {"file": "test/test_planner.py", "commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "first_line": 18, "lines": ["    def test_default(self):", "        self.assertGreater(planner.block_size(), 0)", "        self.assertEqual(planner.block_size(), 128)"]}}');
INSERT INTO "facts" VALUES(1,1,'reproduction','{"at_ci_commit": null, "on_main": {"tallies": [{"arm": {"label": "in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}}, "runs": [{"key": "159ce5c3eda54cbeb01d68ed", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004905, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}], "hit": {"arm": {"label": "in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}}, "runs": [{"key": "159ce5c3eda54cbeb01d68ed", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004905, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}}}');
INSERT INTO "facts" VALUES(1,1,'cause','{"kind": "order-dependence", "failing": {"arm": {"label": "after the polluter", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "runs": 12, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "e07fe62ba26178fb927b4359", "verdict": "failed", "forked": true}, {"key": "b2b487a73b4c6ba6e0ba0594", "verdict": "failed", "attempt": 1, "forked": true}, {"key": "67eb9062b6614aae78b68ed9", "verdict": "failed", "attempt": 2, "forked": true}, {"key": "35ffb2742dcc86a1adcd8efa", "verdict": "failed", "attempt": 3, "forked": true}, {"key": "45ff434b0e49509a9f7ddca0", "verdict": "failed", "attempt": 4, "forked": true}, {"key": "b52becca2d3bb35fa57b42dc", "verdict": "failed", "attempt": 5, "forked": true}, {"key": "dc49a5c2b955395db02e989b", "verdict": "failed", "attempt": 6, "forked": true}, {"key": "233d40b8573623a83787a838", "verdict": "failed", "attempt": 7, "forked": true}, {"key": "1c850afd6b7d2ea0081e8d1c", "verdict": "failed", "attempt": 8, "forked": true}, {"key": "545876bed2fd92954d277be5", "verdict": "failed", "attempt": 9, "forked": true}, {"key": "ed3cbb3acd0de0d4148ed513", "verdict": "failed", "attempt": 10, "forked": true}, {"key": "ff5857a22116562192db10ac", "verdict": "failed", "attempt": 11, "forked": true}, {"key": "82152443e8584b9f22ed0f3d", "verdict": "failed"}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004391, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}, "control": {"arm": {"label": "alone", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "lift": [{"repository": "acme/widgets", "number": 1}]}, "runs": 3, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "93b26248b056a1c7048d4e8e", "verdict": "passed", "forked": true}, {"key": "f9ab33105833aee6041ed7de", "verdict": "passed", "attempt": 1, "forked": true}, {"key": "0fd7cae367fe1b5b128d4bc2", "verdict": "passed", "attempt": 2, "forked": true}, {"key": "d14bdb5c9e052e5cc1b21118", "verdict": "passed"}]}, "as_found": {"label": "in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}}, "polluters": ["test/test_planner.py::TestPlanner::test_b_override"], "leaks": {"items": [{"polluter": "test/test_planner.py::TestPlanner::test_b_override", "description": "the variable BLOCK (unset, then ''32'')", "kind": "variable", "module": "os", "path": "environ", "name": "BLOCK", "how": "added", "stack": [{"file": "test/test_planner.py", "line": 12, "function": "test_b_override"}]}], "confirmed": true, "run": "4ddf76799e3ede34eb28b77b"}, "turn": {"gap": "never-differed", "oldest": "86b4839be640b7f33adf9dbb91d61d63f58a32e1"}}');
INSERT INTO "facts" VALUES(1,1,'conclusion','{"outcome": "fix-proposed"}');
INSERT INTO "facts" VALUES(2,0,'request','{"main": "", "interpreters": [], "machine": "", "repository": "acme/widgets", "issue": {"title": "DISABLED test_single (__main__.TestPlanner)", "kind": "test", "number": 3, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/3", "body": "Platforms: rocm", "tests": [{"name": "test_single", "suite": "TestPlanner", "platforms": ["rocm"]}], "family": "rocm"}, "test": {"name": "test_single", "suite": "TestPlanner", "platforms": ["rocm"]}}');
INSERT INTO "facts" VALUES(3,0,'request','{"main": "", "interpreters": [], "machine": "", "repository": "acme/widgets", "issue": {"title": "DISABLED test_grid (__main__.TestPlanner)", "kind": "test", "number": 4, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/4", "body": "Platforms: linux", "tests": [{"name": "test_grid", "suite": "TestPlanner", "platforms": ["linux"]}]}, "test": {"name": "test_grid", "suite": "TestPlanner", "platforms": ["linux"]}}');
INSERT INTO "facts" VALUES(2,1,'request','{"main": "fff02e84aaf77539d040a3cdd52c72e779a80d7b", "interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}], "machine": "Linux, AMD EPYC (2 CPUs)", "repository": "acme/widgets", "issue": {"title": "DISABLED test_single (__main__.TestPlanner)", "kind": "test", "number": 3, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/3", "body": "Platforms: rocm", "tests": [{"name": "test_single", "suite": "TestPlanner", "platforms": ["rocm"]}], "family": "rocm"}, "test": {"name": "test_single", "suite": "TestPlanner", "platforms": ["rocm"]}, "evidence": {"looked": [{"place": "the issue''s links", "found": "none leads to a job"}, {"place": "the issue''s text", "found": "no traceback"}, {"place": "recent runs of acme/widgets", "found": "failed or re-run on main: 2"}]}, "placement": {"family": "cpu"}, "seat": {"placement": {"family": "cpu"}, "kind": "321c11736ab73d80a874eccc", "system": "Linux, AMD EPYC (2 CPUs)", "interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}]}}');
INSERT INTO "facts" VALUES(3,1,'request','{"main": "fff02e84aaf77539d040a3cdd52c72e779a80d7b", "interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}], "machine": "Linux, AMD EPYC (2 CPUs)", "repository": "acme/widgets", "issue": {"title": "DISABLED test_grid (__main__.TestPlanner)", "kind": "test", "number": 4, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/4", "body": "Platforms: linux", "tests": [{"name": "test_grid", "suite": "TestPlanner", "platforms": ["linux"]}]}, "test": {"name": "test_grid", "suite": "TestPlanner", "platforms": ["linux"]}, "evidence": {"failure": {"test": "test/test_planner.py::TestPlanner::test_grid", "kind": "assertion", "exception": "AssertionError", "message": "32 != 8", "file": "test/test_planner.py", "line": 23, "statement": "self.assertEqual(planner.grid(1000), 8)", "log_line": 37, "frames": [{"file": "test/test_planner.py", "line": 23, "function": "test_grid", "statement": "self.assertEqual(planner.grid(1000), 8)"}], "numbers": {"actual": 32.0, "expected": 8.0}, "signature": "a7fabb73558a7677", "excerpt": "self = <test_planner.TestPlanner testMethod=test_grid>\n    def test_grid(self):\n>       self.assertEqual(planner.grid(1000), 8)\nE       AssertionError: 32 != 8\ntest/test_planner.py:23: AssertionError"}, "environment": {"runner": "linux.2xlarge", "family": "cpu", "job_name": "test", "commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "3.11.7", "system": "linux", "workspace": "/ci/workspace", "framework": "pytest", "variables": {"GITHUB_WORKSPACE": "/ci/workspace"}}, "ran_before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single", "test/test_planner.py::TestPlanner::test_default"], "source": "the log of job 1004", "url": "https://github.com/acme/widgets/actions/runs/1003/job/1004", "copy": "evidence/04d4f1de7d2ded03399e28c1dd14b770c146fa2cde685584d1c6dc9cdf270d53.gz", "looked": [{"place": "the issue''s links", "found": "none leads to a job"}, {"place": "the issue''s text", "found": "no traceback"}, {"place": "recent runs of acme/widgets", "found": "failed or re-run on main: 2"}, {"place": "the log of job 1024", "found": "no failure of this test and no sign that its file ran (1 other failure)"}, {"place": "the log of job 1004", "found": "the test failing"}]}, "ci_commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "placement": {"family": "cpu"}, "seat": {"placement": {"family": "cpu"}, "kind": "321c11736ab73d80a874eccc", "system": "Linux, AMD EPYC (2 CPUs)", "interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}]}}');
INSERT INTO "facts" VALUES(2,1,'target','{"plain": {"commit": "fff02e84aaf77539d040a3cdd52c72e779a80d7b", "python": "/opt/env/bin/python", "lift": [{"repository": "acme/widgets", "number": 3}]}}');
INSERT INTO "facts" VALUES(2,1,'conclusion','{"outcome": "needs-hardware", "reason": "rocm", "retry": true}');
CREATE TABLE failures (
	investigation_id INTEGER NOT NULL, 
	round INTEGER NOT NULL, 
	signature TEXT, 
	sighting JSON NOT NULL, 
	CONSTRAINT pk_failures PRIMARY KEY (investigation_id, round), 
	CONSTRAINT fk_failures_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "failures" VALUES(1,1,'e8856295e6492704','{"failure": {"test": "test/test_planner.py::TestPlanner::test_default", "kind": "assertion", "exception": "AssertionError", "message": "32 != 128", "file": "test/test_planner.py", "line": 20, "statement": "self.assertEqual(planner.block_size(), 128)", "log_line": 28, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}], "numbers": {"actual": 32.0, "expected": 128.0}, "signature": "e8856295e6492704", "excerpt": "self = <test_planner.TestPlanner testMethod=test_default>\n    def test_default(self):\n        self.assertGreater(planner.block_size(), 0)\n>       self.assertEqual(planner.block_size(), 128)\nE       AssertionError: 32 != 128\ntest/test_planner.py:20: AssertionError"}, "expected": {"kind": "assertion", "exception": "AssertionError", "message": "32 != 128", "sites": [{"file": "test/test_planner.py", "line": 20, "first_line": 20, "last_line": 20, "function": "TestPlanner.test_default", "statement": "self.assertEqual(planner.block_size(), 128)", "assertion": [2, 2], "owner": "TestPlanner.test_default"}], "commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1"}, "from_ci": true, "on_main": {"file": "test/test_planner.py", "line": 20, "first_line": 20, "last_line": 20, "function": "TestPlanner.test_default", "statement": "self.assertEqual(planner.block_size(), 128)", "assertion": [2, 2], "owner": "TestPlanner.test_default"}, "excerpts": [{"file": "test/test_planner.py", "commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "first_line": 18, "lines": ["    def test_default(self):", "        self.assertGreater(planner.block_size(), 0)", "        self.assertEqual(planner.block_size(), 128)"]}]}');
CREATE TABLE findings (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	comment_id INTEGER, 
	author TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	text TEXT NOT NULL, 
	url TEXT, 
	state TEXT NOT NULL, 
	reason TEXT, 
	proof_url TEXT, 
	shown JSON, 
	resolved_by TEXT, 
	raised_in INTEGER, 
	settled_in INTEGER, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_findings PRIMARY KEY (id), 
	CONSTRAINT fk_findings_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_findings_comment_id FOREIGN KEY(comment_id) REFERENCES comments (id)
);
INSERT INTO "findings" VALUES(1,1,1,'maintainer','question','Which assertion failed in CI?','https://github.com/reviewer/widgets/pull/1#issuecomment-1008','resolved',NULL,NULL,NULL,NULL,NULL,0,'2026-12-25 17:24:36.174998');
INSERT INTO "findings" VALUES(2,1,2,'maintainer','request','```suggestion
    # One element takes one block.
    def test_c_single(self):
```','https://github.com/reviewer/widgets/pull/1#discussion_r1010','resolved','The given change is in `0243d8aaea`, which passed the gate.','https://github.com/reviewer/widgets/pull/1/commits/0243d8aaea020072e1c133bb8b62ab5fd43fe697','{"present": ["+    # One element takes one block."], "absent": []}',NULL,2,2,'2026-12-25 17:24:36.183774');
INSERT INTO "findings" VALUES(3,1,3,'maintainer','request','```suggestion
        self.assertIn(planner.block_size(), (32, 128))
```','https://github.com/reviewer/widgets/pull/1#discussion_r1012','declined','The gate refused it, on the check weakens nothing: Loosened assertion at test/test_planner.py:23 "self.assertIn(planner.block_size(), (32, 128))": it now accepts any of (32, 128).',NULL,NULL,NULL,2,2,'2026-12-25 17:24:36.183784');
CREATE TABLE investigation_issues (
	investigation_id INTEGER NOT NULL, 
	issue_id INTEGER NOT NULL, 
	CONSTRAINT pk_investigation_issues PRIMARY KEY (investigation_id, issue_id), 
	CONSTRAINT fk_investigation_issues_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_investigation_issues_issue_id FOREIGN KEY(issue_id) REFERENCES issues (id)
);
INSERT INTO "investigation_issues" VALUES(1,1);
INSERT INTO "investigation_issues" VALUES(2,2);
INSERT INTO "investigation_issues" VALUES(3,3);
CREATE TABLE investigation_pull_requests (
	investigation_id INTEGER NOT NULL, 
	pull_request_id INTEGER NOT NULL, 
	CONSTRAINT pk_investigation_pull_requests PRIMARY KEY (investigation_id, pull_request_id), 
	CONSTRAINT fk_investigation_pull_requests_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_investigation_pull_requests_pull_request_id FOREIGN KEY(pull_request_id) REFERENCES pull_requests (id)
);
INSERT INTO "investigation_pull_requests" VALUES(1,1);
CREATE TABLE investigation_tests (
	investigation_id INTEGER NOT NULL, 
	test_id INTEGER NOT NULL, 
	CONSTRAINT pk_investigation_tests PRIMARY KEY (investigation_id, test_id), 
	CONSTRAINT fk_investigation_tests_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_investigation_tests_test_id FOREIGN KEY(test_id) REFERENCES tests (id)
);
INSERT INTO "investigation_tests" VALUES(1,1);
INSERT INTO "investigation_tests" VALUES(2,2);
INSERT INTO "investigation_tests" VALUES(3,3);
CREATE TABLE investigations (
	id INTEGER NOT NULL, 
	identity TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	source TEXT NOT NULL, 
	test TEXT, 
	stage TEXT NOT NULL, 
	outcome TEXT, 
	round INTEGER NOT NULL, 
	inputs TEXT NOT NULL, 
	setup TEXT NOT NULL, 
	cause_key TEXT, 
	joined_id INTEGER, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT pk_investigations PRIMARY KEY (id), 
	CONSTRAINT uq_investigations_identity UNIQUE (identity), 
	CONSTRAINT fk_investigations_joined_id FOREIGN KEY(joined_id) REFERENCES investigations (id)
);
INSERT INTO "investigations" VALUES(1,'adbfce1b20827be8dcbcd3b9','investigate','acme/widgets','test/test_planner.py::TestPlanner::test_default','landed','fix-proposed',1,'23cb6765d5ea1d9d4f898ab2','fc983f2c7202709cc8e5b6b8','ec2a5a3c3273887373b5a2d6',NULL,'2026-12-25 17:24:23.857798','2026-12-25 17:24:52.044999');
INSERT INTO "investigations" VALUES(2,'0291843d1f2d736cd8b250b2','investigate','acme/widgets','TestPlanner::test_single','finished','needs-hardware',1,'b51c37f5e0caa260cc6af5c6','fc983f2c7202709cc8e5b6b8',NULL,NULL,'2026-12-25 17:24:53.692624','2026-12-25 17:24:54.122407');
INSERT INTO "investigations" VALUES(3,'eb43c6eae7177e7a0bea351b','investigate','acme/widgets','TestPlanner::test_grid','locating',NULL,1,'ac1b1ec527d71ac0d213f444','fc983f2c7202709cc8e5b6b8',NULL,NULL,'2026-12-25 17:24:53.800200','2026-12-25 17:24:54.046037');
CREATE TABLE issue_hints (
	repository TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	times INTEGER NOT NULL, 
	CONSTRAINT pk_issue_hints PRIMARY KEY (repository, number)
);
CREATE TABLE issue_tests (
	issue_id INTEGER NOT NULL, 
	test_id INTEGER NOT NULL, 
	CONSTRAINT pk_issue_tests PRIMARY KEY (issue_id, test_id), 
	CONSTRAINT fk_issue_tests_issue_id FOREIGN KEY(issue_id) REFERENCES issues (id), 
	CONSTRAINT fk_issue_tests_test_id FOREIGN KEY(test_id) REFERENCES tests (id)
);
INSERT INTO "issue_tests" VALUES(1,1);
INSERT INTO "issue_tests" VALUES(2,2);
INSERT INTO "issue_tests" VALUES(3,3);
CREATE TABLE issues (
	id INTEGER NOT NULL, 
	identity TEXT NOT NULL, 
	repository TEXT, 
	number BIGINT, 
	url TEXT, 
	title TEXT NOT NULL, 
	CONSTRAINT pk_issues PRIMARY KEY (id), 
	CONSTRAINT uq_issues_identity UNIQUE (identity)
);
INSERT INTO "issues" VALUES(1,'8152884995f1cfaa03b3adc6','acme/widgets',1,'https://github.com/acme/widgets/issues/1','DISABLED test_default (__main__.TestPlanner)');
INSERT INTO "issues" VALUES(2,'c976f4ee480f4c07e8555ecb','acme/widgets',3,'https://github.com/acme/widgets/issues/3','DISABLED test_single (__main__.TestPlanner)');
INSERT INTO "issues" VALUES(3,'1e45534d13044e5aab06c106','acme/widgets',4,'https://github.com/acme/widgets/issues/4','DISABLED test_grid (__main__.TestPlanner)');
CREATE TABLE iterations (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	command_id INTEGER, 
	actor TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	asked TEXT NOT NULL, 
	commit_before TEXT, 
	commit_after TEXT, 
	patch_id INTEGER, 
	verdict TEXT, 
	runs INTEGER NOT NULL, 
	notes JSON NOT NULL, 
	reply TEXT, 
	started_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	CONSTRAINT pk_iterations PRIMARY KEY (id), 
	CONSTRAINT uq_iterations_investigation_id_number UNIQUE (investigation_id, number), 
	CONSTRAINT fk_iterations_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_iterations_command_id FOREIGN KEY(command_id) REFERENCES commands (id), 
	CONSTRAINT fk_iterations_patch_id FOREIGN KEY(patch_id) REFERENCES patches (id)
);
INSERT INTO "iterations" VALUES(1,1,1,NULL,'maintainer','question','Which assertion failed in CI?','3f3005fbcfb26c3216a7e30b589790161c4812b3','3f3005fbcfb26c3216a7e30b589790161c4812b3',NULL,'answered',0,'{"comment": 1}','**Which assertion failed in CI?**

**Failed in CI at** `test/test_planner.py:20`, assertion 2 of 2: `self.assertEqual(planner.block_size(), 128)`. [the log of job 1004, line 28](https://github.com/acme/widgets/actions/runs/1003/job/1004)
','2026-12-25 17:24:36.178385','2026-12-25 17:24:36.178385');
INSERT INTO "iterations" VALUES(2,1,2,1,'maintainer','fix','','3f3005fbcfb26c3216a7e30b589790161c4812b3','0243d8aaea020072e1c133bb8b62ab5fd43fe697',3,'1 accepted, 1 refused',16,'{"findings": [2, 3], "finding 2": {"result": {"patch_id": 2, "accepted": true, "commit": "0243d8aaea020072e1c133bb8b62ab5fd43fe697", "url": "https://github.com/reviewer/widgets/pull/1/commits/0243d8aaea020072e1c133bb8b62ab5fd43fe697", "revises": 1}}, "finding 2 settled": true, "finding 3": {"result": {"patch_id": 3, "accepted": false, "reason": "weakens nothing: Loosened assertion at test/test_planner.py:23 \"self.assertIn(planner.block_size(), (32, 128))\": it now accepts any of (32, 128)."}}, "finding 3 settled": true}','**1 of 2 addressed.**

**Addressed.** maintainer: "Suggests `# One element takes one block.`" The given change is in `0243d8aaea`, which passed the gate. [Commit](https://github.com/reviewer/widgets/pull/1/commits/0243d8aaea020072e1c133bb8b62ab5fd43fe697)

**Declined.** maintainer: "Suggests `self.assertIn(planner.block_size(), (32, 128))`" The gate refused it, on the check weakens nothing: Loosened assertion at test/test_planner.py:23 "self.assertIn(planner.block_size(), (32, 128))": it now accepts any of (32, 128).
','2026-12-25 17:24:36.678250','2026-12-25 17:24:42.347502');
INSERT INTO "iterations" VALUES(3,1,3,2,'maintainer','pause','','0243d8aaea020072e1c133bb8b62ab5fd43fe697','0243d8aaea020072e1c133bb8b62ab5fd43fe697',NULL,NULL,0,'{}','**Paused.** Running work is being stopped, and nothing will be pushed. Other commands wait until `/agent resume` or `/agent fix TEXT`.
','2026-12-25 17:24:42.704168','2026-12-25 17:24:42.709174');
INSERT INTO "iterations" VALUES(4,1,4,3,'maintainer','fix','Say why the clean-up is there.

```diff
+    # BLOCK is read at each call, so it must not outlive this test.
     def test_b_override(self):
```','0243d8aaea020072e1c133bb8b62ab5fd43fe697','1437a0f4c117816430dbf90de9fdcdcddaa28b91',4,'accepted',16,'{"findings": [], "command 0": {"result": {"patch_id": 4, "accepted": true, "commit": "1437a0f4c117816430dbf90de9fdcdcddaa28b91", "url": "https://github.com/reviewer/widgets/pull/1/commits/1437a0f4c117816430dbf90de9fdcdcddaa28b91", "revises": 2}}}','**1 of 1 addressed.**

**Addressed.** maintainer: "Say why the clean-up is there. (code)" The given change is in `1437a0f4c1`, which passed the gate. [Commit](https://github.com/reviewer/widgets/pull/1/commits/1437a0f4c117816430dbf90de9fdcdcddaa28b91)
','2026-12-25 17:24:43.172854','2026-12-25 17:24:48.583637');
INSERT INTO "iterations" VALUES(5,1,5,4,'maintainer','lgtm','','1437a0f4c117816430dbf90de9fdcdcddaa28b91','1437a0f4c117816430dbf90de9fdcdcddaa28b91',NULL,NULL,0,'{}','**Approved `1437a0f4c1`.** It is upstream with the text shown. A later push voids this. Merging is up to you. [Upstream pull request](https://github.com/acme/widgets/pull/2)
','2026-12-25 17:24:49.028356','2026-12-25 17:24:49.601013');
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	round INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	experiment TEXT NOT NULL, 
	parameters JSON NOT NULL, 
	answer JSON, 
	started_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT uq_jobs_investigation_id_round_key UNIQUE (investigation_id, round, "key"), 
	CONSTRAINT fk_jobs_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "jobs" VALUES(1,1,1,'0c0a6c0efa0467be719db296',1,'Observe','{"label": "listing the tests", "conditions": [{"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "files": ["test/test_planner.py"], "collect_only": true}]}','{"trials": [{"key": "c380450c2c137a83aa133130", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "files": ["test/test_planner.py"], "collect_only": true}, "collected": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single", "test/test_planner.py::TestPlanner::test_default", "test/test_planner.py::TestPlanner::test_grid"], "status": 5, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.36, "peak_memory_mib": 25}], "verdicts": ["not-run"]}','2026-12-25 17:24:24.675632','2026-12-25 17:24:25.166847');
INSERT INTO "jobs" VALUES(2,1,1,'4d7c7c066b5df5e9e2ab4fa2',1,'Search','{"arms": [{"label": "in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}}, {"label": "alone", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "lift": [{"repository": "acme/widgets", "number": 1}]}}]}','{"tallies": [{"arm": {"label": "in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}}, "runs": [{"key": "159ce5c3eda54cbeb01d68ed", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004905, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}], "hit": {"arm": {"label": "in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}}, "runs": [{"key": "159ce5c3eda54cbeb01d68ed", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004905, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}}','2026-12-25 17:24:25.269847','2026-12-25 17:24:25.451583');
INSERT INTO "jobs" VALUES(3,1,1,'e024ce2980e209055be8aa96',1,'Search','{"arms": [{"label": "alone", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "lift": [{"repository": "acme/widgets", "number": 1}]}}]}','{"tallies": [{"arm": {"label": "alone", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "lift": [{"repository": "acme/widgets", "number": 1}]}}, "runs": [{"key": "93b26248b056a1c7048d4e8e", "verdict": "passed", "forked": true}]}]}','2026-12-25 17:24:25.539394','2026-12-25 17:24:25.739381');
INSERT INTO "jobs" VALUES(4,1,1,'ea3cfdb3e06ce9a5d0afc130',1,'Minimise','{"arm": {"label": "narrowing down the earlier tests", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}}, "dimension": "before"}','{"items": ["test/test_planner.py::TestPlanner::test_b_override"], "runs": 5}','2026-12-25 17:24:25.767093','2026-12-25 17:24:26.105747');
INSERT INTO "jobs" VALUES(50,3,1,'e0d80379d17246ab8f44612a',1,'Observe','{"label": "listing the tests", "conditions": [{"commit": "fff02e84aaf77539d040a3cdd52c72e779a80d7b", "python": "/opt/env/bin/python", "files": ["test/test_planner.py"], "collect_only": true}]}',NULL,'2026-12-25 17:24:54.176798',NULL);
CREATE TABLE landings (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	"commit" TEXT NOT NULL, 
	thread_id INTEGER, 
	way TEXT NOT NULL, 
	landed_at DATETIME NOT NULL, 
	is_skip BOOLEAN NOT NULL, 
	is_pending BOOLEAN NOT NULL, 
	reverted_at DATETIME, 
	reverted_by TEXT, 
	main TEXT, 
	main_at DATETIME, 
	held BOOLEAN, 
	reason TEXT, 
	disabled_by TEXT, 
	told TEXT, 
	closed_draft BOOLEAN NOT NULL, 
	CONSTRAINT pk_landings PRIMARY KEY (id), 
	CONSTRAINT fk_landings_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id), 
	CONSTRAINT fk_landings_thread_id FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "landings" VALUES(1,1,'fff02e84aaf77539d040a3cdd52c72e779a80d7b',2,'merge-bot','2026-12-25 17:24:51.000000',0,0,NULL,NULL,'fff02e84aaf77539d040a3cdd52c72e779a80d7b','2026-12-25 17:24:52.123913',1,'On main at fff02e84aa, TestPlanner.test_default passed 1 of 1 run after the polluter.',NULL,'landed',1);
CREATE TABLE marks (
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_marks PRIMARY KEY (name)
);
INSERT INTO "marks" VALUES('trouble:agenda','{}','2026-12-25 17:24:23.365476');
INSERT INTO "marks" VALUES('fleet:watch','{"at": "2026-12-25T17:24:53.526331+00:00"}','2026-12-25 17:24:53.526345');
INSERT INTO "marks" VALUES('trouble:deliveries','{}','2026-12-25 17:24:23.406268');
INSERT INTO "marks" VALUES('trouble:reap','{}','2026-12-25 17:24:23.397760');
INSERT INTO "marks" VALUES('trouble:forget','{}','2026-12-25 17:24:23.410318');
INSERT INTO "marks" VALUES('trouble:prune','{}','2026-12-25 17:24:23.370492');
INSERT INTO "marks" VALUES('polled:acme/widgets','{"listening_since": "2026-12-25T17:24:23+00:00", "newest": "2026-12-25T17:24:23+00:00", "polled_at": "2026-12-25T17:24:23.609575+00:00"}','2026-12-25 17:24:23.640728');
INSERT INTO "marks" VALUES('polled:reviewer/widgets','{"listening_since": "2026-12-25T17:24:23+00:00", "newest": "2026-12-25T17:24:23+00:00", "polled_at": "2026-12-25T17:24:23+00:00"}','2026-12-25 17:24:23.606965');
INSERT INTO "marks" VALUES('trouble:new threads','{}','2026-12-25 17:24:23.464328');
INSERT INTO "marks" VALUES('trouble:status','{}','2026-12-25 17:24:23.468600');
INSERT INTO "marks" VALUES('trouble:verifications','{}','2026-12-25 17:24:23.443140');
INSERT INTO "marks" VALUES('trouble:backlog of acme/widgets','{}','2026-12-25 17:24:23.507845');
INSERT INTO "marks" VALUES('trouble:comments','{}','2026-12-25 17:24:23.509308');
INSERT INTO "marks" VALUES('trouble:local jobs','{}','2026-12-25 17:24:23.387204');
INSERT INTO "marks" VALUES('trouble:old deliveries','{}','2026-12-25 17:24:23.540818');
INSERT INTO "marks" VALUES('trouble:actions','{}','2026-12-25 17:24:23.623484');
INSERT INTO "marks" VALUES('last-poll','{}','2026-12-25 17:24:23.661488');
INSERT INTO "marks" VALUES('trouble:polling','{}','2026-12-25 17:24:23.668701');
INSERT INTO "marks" VALUES('skips:acme/widgets','{"scan": {"commit": "fff02e84aaf77539d040a3cdd52c72e779a80d7b"}, "began": 1798219491.509249}','2026-12-25 17:24:51.905318');
INSERT INTO "marks" VALUES('sweep:acme/widgets','{"swept": 1798219463.494539, "listed": 1798219463.494539, "searched": 1798219463.494539}','2026-12-25 17:24:23.850814');
INSERT INTO "marks" VALUES('trouble:sweep of acme/widgets','{}','2026-12-25 17:24:24.009276');
INSERT INTO "marks" VALUES('review:text:1','{"patch": "7b2923e10b09b10beb913e57", "text": "505ff85ac95e90b8d0d45b63"}','2026-12-25 17:24:48.538449');
INSERT INTO "marks" VALUES('review:read:reviewer/widgets#1','{"comment": 7}','2026-12-25 17:24:49.018091');
INSERT INTO "marks" VALUES('closing:1','{}','2026-12-25 17:24:52.044115');
CREATE TABLE messages (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	reply_to BIGINT, 
	body TEXT NOT NULL, 
	unsent BOOLEAN NOT NULL, 
	comment_id BIGINT, 
	url TEXT, 
	written_at DATETIME, 
	refusal TEXT, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_messages PRIMARY KEY (id), 
	CONSTRAINT uq_messages_key UNIQUE ("key")
);
INSERT INTO "messages" VALUES(1,'status:reviewer/widgets#1','reviewer/widgets',1,NULL,'**Landed.**

**Proved fix for `TestPlanner.test_default`.** The patch adds a clean-up to `test_b_override` for the variable BLOCK. With additions by maintainer.

**Findings: 2 of 3 addressed.**

<details><summary>Settled before the last round</summary>

**Answered.** maintainer: "Which assertion failed in CI?" [Comment](https://github.com/reviewer/widgets/pull/1#issuecomment-1008)

**Resolved.** maintainer: "Suggests `# One element takes one block.`" The given change is in `0243d8aaea`, which passed the gate. [Commit](https://github.com/reviewer/widgets/pull/1/commits/0243d8aaea020072e1c133bb8b62ab5fd43fe697)

**Declined.** maintainer: "Suggests `self.assertIn(planner.block_size(), (32, 128))`" The gate refused it, on the check weakens nothing: Loosened assertion at test/test_planner.py:23 "self.assertIn(planner.block_size(), (32, 128))": it now accepts any of (32, 128). [Comment](https://github.com/reviewer/widgets/pull/1#discussion_r1012)

</details>

**Landed** as `fff02e84aa`, by a merge bot.

**It held.** On main at fff02e84aa, TestPlanner.test_default passed 1 of 1 run after the polluter.

**Approved.** `maintainer` approved `1437a0f4c1`. [Upstream pull request](https://redirect.github.com/acme/widgets/pull/2)

<details><summary>Review iterations</summary>

|  | Who | Asked | Commit | Runs | Verdict |
| --- | --- | --- | --- | --- | --- |
| 1 | maintainer | question Which assertion failed in CI? | `3f3005fbcf` |  | answered |
| 2 | maintainer | fix | `3f3005fbcf` to `0243d8aaea` | 16 | 1 accepted, 1 refused |
| 3 | maintainer | pause | `0243d8aaea` |  |  |
| 4 | maintainer | fix Say why the clean-up is there. (code) | `0243d8aaea` to `1437a0f4c1` | 16 | accepted |
| 5 | maintainer | lgtm | `1437a0f4c1` |  |  |

</details>
',0,1007,'https://github.com/reviewer/widgets/pull/1#issuecomment-1007','2026-12-25 17:24:53.000000',NULL,'2026-12-25 17:24:35.515585');
INSERT INTO "messages" VALUES(2,'question:1','reviewer/widgets',1,NULL,'**Which assertion failed in CI?**

**Failed in CI at** `test/test_planner.py:20`, assertion 2 of 2: `self.assertEqual(planner.block_size(), 128)`. [the log of job 1004, line 28](https://github.com/acme/widgets/actions/runs/1003/job/1004)
',0,1014,'https://github.com/reviewer/widgets/pull/1#issuecomment-1014','2026-12-25 17:24:36.000000',NULL,'2026-12-25 17:24:36.234661');
INSERT INTO "messages" VALUES(3,'answer:reviewer/widgets:conversation:1013:0','reviewer/widgets',1,NULL,'**1 of 2 addressed.**

**Addressed.** maintainer: "Suggests `# One element takes one block.`" The given change is in `0243d8aaea`, which passed the gate. [Commit](https://github.com/reviewer/widgets/pull/1/commits/0243d8aaea020072e1c133bb8b62ab5fd43fe697)

**Declined.** maintainer: "Suggests `self.assertIn(planner.block_size(), (32, 128))`" The gate refused it, on the check weakens nothing: Loosened assertion at test/test_planner.py:23 "self.assertIn(planner.block_size(), (32, 128))": it now accepts any of (32, 128).
',0,1015,'https://github.com/reviewer/widgets/pull/1#issuecomment-1015','2026-12-25 17:24:42.000000',NULL,'2026-12-25 17:24:42.340298');
INSERT INTO "messages" VALUES(4,'answer:reviewer/widgets:conversation:1016:0','reviewer/widgets',1,NULL,'**Paused.** Running work is being stopped, and nothing will be pushed. Other commands wait until `/agent resume` or `/agent fix TEXT`.
',0,1017,'https://github.com/reviewer/widgets/pull/1#issuecomment-1017','2026-12-25 17:24:43.000000',NULL,'2026-12-25 17:24:42.626034');
INSERT INTO "messages" VALUES(5,'answer:reviewer/widgets:conversation:1018:0','reviewer/widgets',1,NULL,'**1 of 1 addressed.**

**Addressed.** maintainer: "Say why the clean-up is there. (code)" The given change is in `1437a0f4c1`, which passed the gate. [Commit](https://github.com/reviewer/widgets/pull/1/commits/1437a0f4c117816430dbf90de9fdcdcddaa28b91)
',0,1019,'https://github.com/reviewer/widgets/pull/1#issuecomment-1019','2026-12-25 17:24:49.000000',NULL,'2026-12-25 17:24:48.581188');
INSERT INTO "messages" VALUES(6,'answer:reviewer/widgets:conversation:1020:0','reviewer/widgets',1,NULL,'**Approved `1437a0f4c1`.** It is upstream with the text shown. A later push voids this. Merging is up to you. [Upstream pull request](https://github.com/acme/widgets/pull/2)
',0,1022,'https://github.com/reviewer/widgets/pull/1#issuecomment-1022','2026-12-25 17:24:49.000000',NULL,'2026-12-25 17:24:49.576043');
INSERT INTO "messages" VALUES(7,'landing:1:landed','reviewer/widgets',1,NULL,'**Landed** as `fff02e84aa`, by a merge bot.

This draft has done its job. The status comment will say whether the fix holds.
',0,1031,'https://github.com/reviewer/widgets/pull/1#issuecomment-1031','2026-12-25 17:24:53.000000',NULL,'2026-12-25 17:24:52.815386');
CREATE TABLE model_uses (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	round INTEGER NOT NULL, 
	model TEXT NOT NULL, 
	requests INTEGER NOT NULL, 
	input_tokens INTEGER NOT NULL, 
	output_tokens INTEGER NOT NULL, 
	cost DOUBLE, 
	stopped TEXT, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_model_uses PRIMARY KEY (id), 
	CONSTRAINT fk_model_uses_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
CREATE TABLE offers (
	investigation_id INTEGER NOT NULL, 
	"commit" TEXT NOT NULL, 
	title TEXT NOT NULL, 
	body TEXT NOT NULL, 
	commit_at DATETIME NOT NULL, 
	text_at DATETIME NOT NULL, 
	shown_at DATETIME, 
	CONSTRAINT pk_offers PRIMARY KEY (investigation_id), 
	CONSTRAINT fk_offers_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
CREATE TABLE patches (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	round INTEGER NOT NULL, 
	accepted BOOLEAN, 
	attempt JSON NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_patches PRIMARY KEY (id), 
	CONSTRAINT fk_patches_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "patches" VALUES(1,1,1,1,'{"patch": "diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..e142f9f 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,6 +9,7 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n", "title": "Restore the state that test_b_override changes", "summary": "The patch adds a clean-up to `test_b_override` for the variable BLOCK.", "judgement": {"checks": [{"name": "failed before", "passed": true, "detail": "Without the patch it failed 13 of 13 runs after the polluter: it failed at test/test_planner.py:20 (AssertionError: 32 != 128).", "essential": true, "runs": ["e07fe62ba26178fb927b4359", "b2b487a73b4c6ba6e0ba0594", "67eb9062b6614aae78b68ed9", "35ffb2742dcc86a1adcd8efa", "45ff434b0e49509a9f7ddca0", "b52becca2d3bb35fa57b42dc", "dc49a5c2b955395db02e989b", "233d40b8573623a83787a838", "1c850afd6b7d2ea0081e8d1c", "545876bed2fd92954d277be5", "ed3cbb3acd0de0d4148ed513", "ff5857a22116562192db10ac", "82152443e8584b9f22ed0f3d"]}, {"name": "passes after", "passed": true, "detail": "It passed 1 of 1 run after the polluter, and 1 of 1 in CI''s order, each in a fresh process. The chance of that by luck is 0.95%.", "essential": true, "runs": ["4f776d33381b05d71acba5b1", "b99adda193f1fd943a32207d"]}, {"name": "really ran", "passed": true, "detail": "It reached test/test_planner.py:22, where it failed before, and imported no patched file from outside the checkout.", "essential": true, "runs": ["b9ae1032d146240d3b5aba75"]}, {"name": "can still fail", "passed": true, "detail": "test_default is unchanged, and fails when `block_size` gives a wrong value. test_b_override caught 8 of 8 planted faults, and missed none that the old test caught.", "essential": true, "runs": ["b9ae1032d146240d3b5aba75", "9d1d5391deeeacf64c534f68", "d0f54a2bfc36e12a01743806", "9e8ead32274aeef4ea78c648", "11b4ad1699e64c6bb3038f46", "5537ed0b2d6a18fc94898e06", "eb8a3df444b0af7fb4641f48", "a1f101f47d66488e5bdc5fc4", "ceab8c4ed36975cb0147bb6c", "fb66ceb49f2379ad46df7bef", "66f045edef2e5a99514fe5c5", "f9b05081468592810b90c9f3", "4d780927214141e62894166f", "4ac18906ce48c14c9c4f26b4"]}, {"name": "weakens nothing", "passed": true, "detail": "Nothing was found that is swallowed, retried, skipped, dropped, mocked or loosened; no assertion is rewritten.", "essential": true}, {"name": "other platforms and neighbours", "passed": true, "detail": "All that passed in test/test_planner.py still passes. Neighbours run: 4 on Python 3.11.7.", "runs": ["a11338f4d188c6f865d46ec1", "0fb603ae41b8f24d9472717c"]}, {"name": "words are true", "passed": true, "detail": "Its words cite no path, name, commit or figure."}, {"name": "small and clean", "passed": true, "detail": "It changes 1 file (+2 -0 lines). No lint command is configured."}], "before": {"arm": {"label": "after the polluter", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "runs": 12, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "e07fe62ba26178fb927b4359", "verdict": "failed", "forked": true}, {"key": "b2b487a73b4c6ba6e0ba0594", "verdict": "failed", "attempt": 1, "forked": true}, {"key": "67eb9062b6614aae78b68ed9", "verdict": "failed", "attempt": 2, "forked": true}, {"key": "35ffb2742dcc86a1adcd8efa", "verdict": "failed", "attempt": 3, "forked": true}, {"key": "45ff434b0e49509a9f7ddca0", "verdict": "failed", "attempt": 4, "forked": true}, {"key": "b52becca2d3bb35fa57b42dc", "verdict": "failed", "attempt": 5, "forked": true}, {"key": "dc49a5c2b955395db02e989b", "verdict": "failed", "attempt": 6, "forked": true}, {"key": "233d40b8573623a83787a838", "verdict": "failed", "attempt": 7, "forked": true}, {"key": "1c850afd6b7d2ea0081e8d1c", "verdict": "failed", "attempt": 8, "forked": true}, {"key": "545876bed2fd92954d277be5", "verdict": "failed", "attempt": 9, "forked": true}, {"key": "ed3cbb3acd0de0d4148ed513", "verdict": "failed", "attempt": 10, "forked": true}, {"key": "ff5857a22116562192db10ac", "verdict": "failed", "attempt": 11, "forked": true}, {"key": "82152443e8584b9f22ed0f3d", "verdict": "failed"}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004391, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}, "after": {"arm": {"label": "with the patch, after the polluter", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "patches": ["diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..e142f9f 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,6 +9,7 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n"], "fresh": true}}, "runs": [{"key": "4f776d33381b05d71acba5b1", "verdict": "passed"}]}, "remarks": ["The tests executed 2 of 2 changed statements.", "With the patch the test takes 0.0014 s (the median of 1 run)."], "after_as_found": {"arm": {"label": "with the patch, in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "patches": ["diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..e142f9f 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,6 +9,7 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n"], "fresh": true}, "vary": []}, "runs": [{"key": "b99adda193f1fd943a32207d", "verdict": "passed"}]}}}','2026-12-25 17:24:29.297251');
INSERT INTO "patches" VALUES(2,1,1,1,'{"patch": "diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..b2dd451 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,10 +9,12 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n+    # One element takes one block.\n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n", "title": "Restore the state that test_b_override changes", "summary": "The patch adds a clean-up to `test_b_override` for the variable BLOCK. With additions by maintainer.", "author": "maintainer", "judgement": {"checks": [{"name": "failed before", "passed": true, "detail": "Without the patch it failed 13 of 13 runs after the polluter: it failed at test/test_planner.py:20 (AssertionError: 32 != 128).", "essential": true, "runs": ["e07fe62ba26178fb927b4359", "b2b487a73b4c6ba6e0ba0594", "67eb9062b6614aae78b68ed9", "35ffb2742dcc86a1adcd8efa", "45ff434b0e49509a9f7ddca0", "b52becca2d3bb35fa57b42dc", "dc49a5c2b955395db02e989b", "233d40b8573623a83787a838", "1c850afd6b7d2ea0081e8d1c", "545876bed2fd92954d277be5", "ed3cbb3acd0de0d4148ed513", "ff5857a22116562192db10ac", "82152443e8584b9f22ed0f3d"]}, {"name": "passes after", "passed": true, "detail": "It passed 1 of 1 run after the polluter, and 1 of 1 in CI''s order, each in a fresh process. The chance of that by luck is 0.95%.", "essential": true, "runs": ["447a162ac6139b12e602d7bf", "0d2cb2740054ccec0190f3b8"]}, {"name": "really ran", "passed": true, "detail": "It reached test/test_planner.py:23, where it failed before, and imported no patched file from outside the checkout.", "essential": true, "runs": ["d3949f364a13179a91079a27"]}, {"name": "can still fail", "passed": true, "detail": "test_default is unchanged, and fails when `block_size` gives a wrong value. test_b_override caught 8 of 8 planted faults, and missed none that the old test caught.", "essential": true, "runs": ["d3949f364a13179a91079a27", "ed922d7bc197f5c6f5bcf0f4", "f7210ff07b69fa5b2dd249f3", "d4a435e423135f0eb117eefa", "11b4ad1699e64c6bb3038f46", "eb299a3b102a087aafccaafe", "11df24a7af7191ba2f8411bf", "21dbf1aa033c8900b9b754ba", "245c9d2883b72b7c80673de4", "22ecf8c05386a4cce3ce7987", "fca8807bd466296a98cbc56b", "b8e9fc91790ac4665c492877", "1dd67421872576cac8a137fd", "119f3dfdf18f7b6ba0c26ec6"]}, {"name": "weakens nothing", "passed": true, "detail": "Nothing was found that is swallowed, retried, skipped, dropped, mocked or loosened; no assertion is rewritten.", "essential": true}, {"name": "other platforms and neighbours", "passed": true, "detail": "All that passed in test/test_planner.py still passes. Neighbours run: 4 on Python 3.11.7.", "runs": ["a11338f4d188c6f865d46ec1", "7c051f58224decd0ccc5c515"]}, {"name": "words are true", "passed": true, "detail": "Its words cite no path, name, commit or figure."}, {"name": "small and clean", "passed": true, "detail": "It changes 1 file (+3 -0 lines). No lint command is configured."}], "before": {"arm": {"label": "after the polluter", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "runs": 12, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "e07fe62ba26178fb927b4359", "verdict": "failed", "forked": true}, {"key": "b2b487a73b4c6ba6e0ba0594", "verdict": "failed", "attempt": 1, "forked": true}, {"key": "67eb9062b6614aae78b68ed9", "verdict": "failed", "attempt": 2, "forked": true}, {"key": "35ffb2742dcc86a1adcd8efa", "verdict": "failed", "attempt": 3, "forked": true}, {"key": "45ff434b0e49509a9f7ddca0", "verdict": "failed", "attempt": 4, "forked": true}, {"key": "b52becca2d3bb35fa57b42dc", "verdict": "failed", "attempt": 5, "forked": true}, {"key": "dc49a5c2b955395db02e989b", "verdict": "failed", "attempt": 6, "forked": true}, {"key": "233d40b8573623a83787a838", "verdict": "failed", "attempt": 7, "forked": true}, {"key": "1c850afd6b7d2ea0081e8d1c", "verdict": "failed", "attempt": 8, "forked": true}, {"key": "545876bed2fd92954d277be5", "verdict": "failed", "attempt": 9, "forked": true}, {"key": "ed3cbb3acd0de0d4148ed513", "verdict": "failed", "attempt": 10, "forked": true}, {"key": "ff5857a22116562192db10ac", "verdict": "failed", "attempt": 11, "forked": true}, {"key": "82152443e8584b9f22ed0f3d", "verdict": "failed"}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004391, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}, "after": {"arm": {"label": "with the patch, after the polluter", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "patches": ["diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..b2dd451 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,10 +9,12 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n+    # One element takes one block.\n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n"], "fresh": true}}, "runs": [{"key": "447a162ac6139b12e602d7bf", "verdict": "passed"}]}, "remarks": ["The tests executed 2 of 2 changed statements.", "With the patch the test takes 0.0011 s (the median of 1 run)."], "after_as_found": {"arm": {"label": "with the patch, in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "patches": ["diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..b2dd451 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,10 +9,12 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n+    # One element takes one block.\n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n"], "fresh": true}, "vary": []}, "runs": [{"key": "0d2cb2740054ccec0190f3b8", "verdict": "passed"}]}}, "base": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "iteration": 2}','2026-12-25 17:24:36.842399');
INSERT INTO "patches" VALUES(3,1,1,0,'{"patch": "diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..166bb6d 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,16 +9,18 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n+    # One element takes one block.\n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n     def test_default(self):\n         self.assertGreater(planner.block_size(), 0)\n-        self.assertEqual(planner.block_size(), 128)\n+        self.assertIn(planner.block_size(), (32, 128))\n \n     def test_grid(self):\n         self.assertEqual(planner.grid(1000), 8)\n", "title": "Restore the state that test_b_override changes", "summary": "The patch adds a clean-up to `test_b_override` for the variable BLOCK. With additions by maintainer.", "author": "maintainer", "judgement": {"checks": [{"name": "weakens nothing", "passed": false, "detail": "Loosened assertion at test/test_planner.py:23 \"self.assertIn(planner.block_size(), (32, 128))\": it now accepts any of (32, 128).", "essential": true}]}, "base": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "iteration": 2}','2026-12-25 17:24:42.182624');
INSERT INTO "patches" VALUES(4,1,1,1,'{"patch": "diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..91508a2 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,10 +9,13 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n+    # BLOCK is read at each call, so it must not outlive this test.\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n+    # One element takes one block.\n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n", "title": "Restore the state that test_b_override changes", "summary": "The patch adds a clean-up to `test_b_override` for the variable BLOCK. With additions by maintainer.", "author": "maintainer", "judgement": {"checks": [{"name": "failed before", "passed": true, "detail": "Without the patch it failed 13 of 13 runs after the polluter: it failed at test/test_planner.py:20 (AssertionError: 32 != 128).", "essential": true, "runs": ["e07fe62ba26178fb927b4359", "b2b487a73b4c6ba6e0ba0594", "67eb9062b6614aae78b68ed9", "35ffb2742dcc86a1adcd8efa", "45ff434b0e49509a9f7ddca0", "b52becca2d3bb35fa57b42dc", "dc49a5c2b955395db02e989b", "233d40b8573623a83787a838", "1c850afd6b7d2ea0081e8d1c", "545876bed2fd92954d277be5", "ed3cbb3acd0de0d4148ed513", "ff5857a22116562192db10ac", "82152443e8584b9f22ed0f3d"]}, {"name": "passes after", "passed": true, "detail": "It passed 1 of 1 run after the polluter, and 1 of 1 in CI''s order, each in a fresh process. The chance of that by luck is 0.95%.", "essential": true, "runs": ["32360bb7ae97afb5d2bfb8be", "eff0eba7c731acd87977986c"]}, {"name": "really ran", "passed": true, "detail": "It reached test/test_planner.py:24, where it failed before, and imported no patched file from outside the checkout.", "essential": true, "runs": ["acb2a8616d34cace7168a414"]}, {"name": "can still fail", "passed": true, "detail": "test_default is unchanged, and fails when `block_size` gives a wrong value. test_b_override caught 8 of 8 planted faults, and missed none that the old test caught.", "essential": true, "runs": ["acb2a8616d34cace7168a414", "255c7511d4ba4a886f28a00d", "f229f39548479b09afdd0a30", "4f34091ffd6654c229f9c16b", "11b4ad1699e64c6bb3038f46", "c7e3fed0ea0ce019dfd7e144", "7e2627501db139b4ef24848e", "513f03fdedc7534e9f424c2f", "a58ae89ac151df555f82fb0b", "e74c0be3f50ee470e835e667", "d24aa86381291e517009e4ad", "ad2e8911b3c7feb0b2f4cd92", "47c04ec37e4d114ffde44d7e", "c2ff0cf763ddf98ddc80022a"]}, {"name": "weakens nothing", "passed": true, "detail": "Nothing was found that is swallowed, retried, skipped, dropped, mocked or loosened; no assertion is rewritten.", "essential": true}, {"name": "other platforms and neighbours", "passed": true, "detail": "All that passed in test/test_planner.py still passes. Neighbours run: 4 on Python 3.11.7.", "runs": ["a11338f4d188c6f865d46ec1", "1ad511176ecc688e5c4471ab"]}, {"name": "words are true", "passed": true, "detail": "Its words cite no path, name, commit or figure."}, {"name": "small and clean", "passed": true, "detail": "It changes 1 file (+4 -0 lines). No lint command is configured."}], "before": {"arm": {"label": "after the polluter", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "runs": 12, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "e07fe62ba26178fb927b4359", "verdict": "failed", "forked": true}, {"key": "b2b487a73b4c6ba6e0ba0594", "verdict": "failed", "attempt": 1, "forked": true}, {"key": "67eb9062b6614aae78b68ed9", "verdict": "failed", "attempt": 2, "forked": true}, {"key": "35ffb2742dcc86a1adcd8efa", "verdict": "failed", "attempt": 3, "forked": true}, {"key": "45ff434b0e49509a9f7ddca0", "verdict": "failed", "attempt": 4, "forked": true}, {"key": "b52becca2d3bb35fa57b42dc", "verdict": "failed", "attempt": 5, "forked": true}, {"key": "dc49a5c2b955395db02e989b", "verdict": "failed", "attempt": 6, "forked": true}, {"key": "233d40b8573623a83787a838", "verdict": "failed", "attempt": 7, "forked": true}, {"key": "1c850afd6b7d2ea0081e8d1c", "verdict": "failed", "attempt": 8, "forked": true}, {"key": "545876bed2fd92954d277be5", "verdict": "failed", "attempt": 9, "forked": true}, {"key": "ed3cbb3acd0de0d4148ed513", "verdict": "failed", "attempt": 10, "forked": true}, {"key": "ff5857a22116562192db10ac", "verdict": "failed", "attempt": 11, "forked": true}, {"key": "82152443e8584b9f22ed0f3d", "verdict": "failed"}], "failure": {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004391, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}, "after": {"arm": {"label": "with the patch, after the polluter", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "patches": ["diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..91508a2 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,10 +9,13 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n+    # BLOCK is read at each call, so it must not outlive this test.\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n+    # One element takes one block.\n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n"], "fresh": true}}, "runs": [{"key": "32360bb7ae97afb5d2bfb8be", "verdict": "passed"}]}, "remarks": ["The tests executed 2 of 2 changed statements.", "With the patch the test takes 0.0015 s (the median of 1 run)."], "after_as_found": {"arm": {"label": "with the patch, in CI''s order", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "patches": ["diff --git a/test/test_planner.py b/test/test_planner.py\nindex 5ade42c..91508a2 100644\n--- a/test/test_planner.py\n+++ b/test/test_planner.py\n@@ -1,5 +1,6 @@\n import os\n import unittest\n+from unittest import mock\n \n import planner\n \n@@ -8,10 +9,13 @@ class TestPlanner(unittest.TestCase):\n     def test_a_empty(self):\n         self.assertEqual(planner.grid(0), 0)\n \n+    @mock.patch.dict(os.environ)\n+    # BLOCK is read at each call, so it must not outlive this test.\n     def test_b_override(self):\n         os.environ[\"BLOCK\"] = \"32\"\n         self.assertEqual(planner.grid(64), 2)\n \n+    # One element takes one block.\n     def test_c_single(self):\n         self.assertEqual(planner.grid(1), 1)\n \n"], "fresh": true}, "vary": []}, "runs": [{"key": "eff0eba7c731acd87977986c", "verdict": "passed"}]}}, "base": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "iteration": 4}','2026-12-25 17:24:43.328131');
CREATE TABLE pull_requests (
	id INTEGER NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	url TEXT NOT NULL, 
	branch TEXT NOT NULL, 
	"commit" TEXT NOT NULL, 
	patch_id INTEGER NOT NULL, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT pk_pull_requests PRIMARY KEY (id), 
	CONSTRAINT uq_pull_requests_repository_number UNIQUE (repository, number), 
	CONSTRAINT fk_pull_requests_patch_id FOREIGN KEY(patch_id) REFERENCES patches (id)
);
INSERT INTO "pull_requests" VALUES(1,'reviewer/widgets',1,'https://github.com/reviewer/widgets/pull/1','triage/1-test_default-862359','1437a0f4c117816430dbf90de9fdcdcddaa28b91',4,'2026-12-25 17:24:48.522146');
CREATE TABLE runners (
	name TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	machine JSON NOT NULL, 
	health JSON NOT NULL, 
	process TEXT NOT NULL, 
	away BOOLEAN NOT NULL, 
	joined_at DATETIME NOT NULL, 
	seen_at DATETIME NOT NULL, 
	changed_at DATETIME NOT NULL, 
	busy_seconds DOUBLE NOT NULL, 
	endings JSON NOT NULL, 
	CONSTRAINT pk_runners PRIMARY KEY (name)
);
INSERT INTO "runners" VALUES('local','local','{"system": "Linux, AMD EPYC (2 CPUs)", "interpreters": {"*": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}], "acme/widgets": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "25b1532b99894969", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}]}, "allow_unsandboxed": true}','{"devices": []}','',0,'2026-12-25 17:24:23.036306','2026-12-25 17:24:23.034671','2026-12-25 17:24:23.034780',1.54996800000000014563e+01,'{"answered": 49}');
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	job_id INTEGER NOT NULL, 
	setup TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	target TEXT NOT NULL, 
	label TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	seconds DOUBLE NOT NULL, 
	reusable BOOLEAN NOT NULL, 
	trial JSON NOT NULL, 
	compressed_output BLOB NOT NULL, 
	finished_at DATETIME NOT NULL, 
	CONSTRAINT pk_runs PRIMARY KEY (id), 
	CONSTRAINT fk_runs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "runs" VALUES(1,1,'fc983f2c7202709cc8e5b6b8','c380450c2c137a83aa133130','','listing the tests','not-run',0.36,1,'{"key": "c380450c2c137a83aa133130", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "files": ["test/test_planner.py"], "collect_only": true}, "collected": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single", "test/test_planner.py::TestPlanner::test_default", "test/test_planner.py::TestPlanner::test_grid"], "status": 5, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.36, "peak_memory_mib": 25}',X'789C335428482C2E4E4DE102000E2402DC','2026-12-25 17:24:25.143737');
INSERT INTO "runs" VALUES(2,2,'fc983f2c7202709cc8e5b6b8','159ce5c3eda54cbeb01d68ed','test/test_planner.py::TestPlanner::test_default','in CI''s order','failed',0.103,1,'{"key": "159ce5c3eda54cbeb01d68ed", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override", "test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "records": [{"test": "test/test_planner.py::TestPlanner::test_a_empty", "outcome": "passed", "seconds": 0.00316}, {"test": "test/test_planner.py::TestPlanner::test_b_override", "outcome": "passed", "seconds": 0.001566}, {"test": "test/test_planner.py::TestPlanner::test_c_single", "outcome": "passed", "seconds": 0.001337}, {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004905, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}], "status": 1, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.103, "peak_memory_mib": 25}',X'789C335428482C2E4E4DE102000E2402DC','2026-12-25 17:24:25.430982');
INSERT INTO "runs" VALUES(3,3,'fc983f2c7202709cc8e5b6b8','93b26248b056a1c7048d4e8e','test/test_planner.py::TestPlanner::test_default','alone','passed',0.088,1,'{"key": "93b26248b056a1c7048d4e8e", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "lift": [{"repository": "acme/widgets", "number": 1}]}, "records": [{"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "passed", "seconds": 0.00328}], "status": 0, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.088, "peak_memory_mib": 25}',X'789C335428482C2E4E4DE102000E2402DC','2026-12-25 17:24:25.733672');
INSERT INTO "runs" VALUES(4,4,'fc983f2c7202709cc8e5b6b8','7d773bf1074e75322732c768','test/test_planner.py::TestPlanner::test_default','narrowing down the earlier tests (1)','passed',0.079,1,'{"key": "7d773bf1074e75322732c768", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_c_single"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "records": [{"test": "test/test_planner.py::TestPlanner::test_c_single", "outcome": "passed", "seconds": 0.002912}, {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "passed", "seconds": 0.001583}], "status": 0, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.079, "peak_memory_mib": 25}',X'789C335428482C2E4E4DE102000E2402DC','2026-12-25 17:24:25.910449');
INSERT INTO "runs" VALUES(5,4,'fc983f2c7202709cc8e5b6b8','d197aa3b185894f12cee0866','test/test_planner.py::TestPlanner::test_default','narrowing down the earlier tests (2)','failed',0.088,1,'{"key": "d197aa3b185894f12cee0866", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_a_empty", "test/test_planner.py::TestPlanner::test_b_override"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "records": [{"test": "test/test_planner.py::TestPlanner::test_a_empty", "outcome": "passed", "seconds": 0.00294}, {"test": "test/test_planner.py::TestPlanner::test_b_override", "outcome": "passed", "seconds": 0.001417}, {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004599, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}], "status": 1, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.088, "peak_memory_mib": 25}',X'789C335428482C2E4E4DE102000E2402DC','2026-12-25 17:24:26.009978');
INSERT INTO "runs" VALUES(6,4,'fc983f2c7202709cc8e5b6b8','e07fe62ba26178fb927b4359','test/test_planner.py::TestPlanner::test_default','narrowing down the earlier tests (1)','failed',0.076,1,'{"key": "e07fe62ba26178fb927b4359", "conditions": {"commit": "86b4839be640b7f33adf9dbb91d61d63f58a32e1", "python": "/opt/env/bin/python", "target": "test/test_planner.py::TestPlanner::test_default", "before": ["test/test_planner.py::TestPlanner::test_b_override"], "lift": [{"repository": "acme/widgets", "number": 1}]}, "records": [{"test": "test/test_planner.py::TestPlanner::test_b_override", "outcome": "passed", "seconds": 0.002646}, {"test": "test/test_planner.py::TestPlanner::test_default", "outcome": "failed", "seconds": 0.004391, "errors": [{"exception": "AssertionError", "message": "32 != 128", "is_assertion": true, "frames": [{"file": "test/test_planner.py", "line": 20, "function": "test_default", "statement": "self.assertEqual(planner.block_size(), 128)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}], "status": 1, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.076, "peak_memory_mib": 25}',X'789C335428482C2E4E4DE102000E2402DC','2026-12-25 17:24:26.095603');
CREATE TABLE seen_issues (
	repository TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	digest TEXT NOT NULL, 
	issue JSON, 
	disables BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	closed_at DATETIME, 
	reopened_at DATETIME, 
	log_at DATETIME, 
	failures INTEGER NOT NULL, 
	has_traceback BOOLEAN NOT NULL, 
	CONSTRAINT pk_seen_issues PRIMARY KEY (repository, number)
);
INSERT INTO "seen_issues" VALUES('acme/widgets',1,'957a27fe0177da8e9bde5606','{"title": "DISABLED test_default (__main__.TestPlanner)", "kind": "test", "number": 1, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/1", "body": "Platforms: linux\n\nSee [workflow logs](https://github.com/acme/widgets/actions/runs/1003/job/1004)", "tests": [{"name": "test_default", "suite": "TestPlanner", "platforms": ["linux"]}], "jobs": [1004]}',0,'2026-12-25 17:24:19.000000','2026-12-25 17:24:51.000000','2026-12-25 17:24:51.000000',NULL,'2026-12-25 17:24:19.000000',0,0);
INSERT INTO "seen_issues" VALUES('acme/widgets',3,'1eada9ca53d3722c8bf9f15f','{"title": "DISABLED test_single (__main__.TestPlanner)", "kind": "test", "number": 3, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/3", "body": "Platforms: rocm", "tests": [{"name": "test_single", "suite": "TestPlanner", "platforms": ["rocm"]}], "family": "rocm"}',1,'2026-12-25 17:24:53.000000','2026-12-25 17:24:53.000000',NULL,NULL,NULL,0,0);
INSERT INTO "seen_issues" VALUES('acme/widgets',4,'29b4746bdea9f33590c832a9','{"title": "DISABLED test_grid (__main__.TestPlanner)", "kind": "test", "number": 4, "repository": "acme/widgets", "url": "https://github.com/acme/widgets/issues/4", "body": "Platforms: linux", "tests": [{"name": "test_grid", "suite": "TestPlanner", "platforms": ["linux"]}]}',1,'2026-12-25 17:24:53.000000','2026-12-25 17:24:53.000000',NULL,NULL,NULL,0,0);
CREATE TABLE summaries (
	investigation_id INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	status TEXT NOT NULL, 
	need TEXT, 
	name TEXT NOT NULL, 
	tests INTEGER NOT NULL, 
	platforms TEXT NOT NULL, 
	words TEXT NOT NULL, 
	cause TEXT, 
	failed INTEGER, 
	runs INTEGER, 
	group_key TEXT, 
	group_kind TEXT, 
	group_label TEXT, 
	pull_request TEXT, 
	pull_request_number INTEGER, 
	review_round INTEGER NOT NULL, 
	disabled_at DATETIME, 
	enabled_at DATETIME, 
	reproduced BOOLEAN NOT NULL, 
	proved_at DATETIME, 
	landed_at DATETIME, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT pk_summaries PRIMARY KEY (investigation_id), 
	CONSTRAINT fk_summaries_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "summaries" VALUES(1,1,'closed','landed',NULL,'TestPlanner.test_default',1,'linux','test/test_planner.py::testplanner::test_default
testplanner.test_default
acme/widgets
testplanner.test_b_override
disabled test_default (__main__.testplanner)
acme/widgets#1
https://github.com/acme/widgets/issues/1','order-dependence',13,13,'0b92642d5df8affdfea9a26a','polluter','TestPlanner.test_b_override','https://github.com/acme/widgets/pull/2',2,4,'2026-12-25 17:24:19.000000','2026-12-25 17:24:51.000000',1,'2026-12-25 17:24:34.594206','2026-12-25 17:24:51.000000','2026-12-25 17:24:52.044999');
INSERT INTO "summaries" VALUES(2,1,'open','needs-hardware','hardware','TestPlanner.test_single',1,'rocm','testplanner::test_single
testplanner.test_single
acme/widgets
disabled test_single (__main__.testplanner)
acme/widgets#3
https://github.com/acme/widgets/issues/3',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2026-12-25 17:24:53.000000',NULL,0,NULL,NULL,'2026-12-25 17:24:54.122407');
INSERT INTO "summaries" VALUES(3,1,'open','locating',NULL,'TestPlanner.test_grid',1,'linux','testplanner::test_grid
testplanner.test_grid
acme/widgets
disabled test_grid (__main__.testplanner)
acme/widgets#4
https://github.com/acme/widgets/issues/4',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2026-12-25 17:24:53.000000',NULL,0,NULL,NULL,'2026-12-25 17:24:54.046037');
CREATE TABLE sweeps (
	id INTEGER NOT NULL, 
	repository TEXT NOT NULL, 
	found INTEGER NOT NULL, 
	started INTEGER NOT NULL, 
	held INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_sweeps PRIMARY KEY (id)
);
INSERT INTO "sweeps" VALUES(1,'acme/widgets',1,1,0,'2026-12-25 17:24:23.919617');
CREATE TABLE tests (
	id INTEGER NOT NULL, 
	identity TEXT NOT NULL, 
	repository TEXT, 
	suite TEXT, 
	name TEXT NOT NULL, 
	CONSTRAINT pk_tests PRIMARY KEY (id), 
	CONSTRAINT uq_tests_identity UNIQUE (identity)
);
INSERT INTO "tests" VALUES(1,'969d188fcadcd9bb77ac948b','acme/widgets','TestPlanner','test_default');
INSERT INTO "tests" VALUES(2,'697cff1c809d56003b4f509c','acme/widgets','TestPlanner','test_single');
INSERT INTO "tests" VALUES(3,'3f2e71bdc204c6e05244ed50','acme/widgets','TestPlanner','test_grid');
CREATE TABLE threads (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	url TEXT NOT NULL, 
	is_open BOOLEAN NOT NULL, 
	head TEXT, 
	has_news BOOLEAN NOT NULL, 
	read_at DATETIME, 
	undecided_since DATETIME, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_threads PRIMARY KEY (id), 
	CONSTRAINT uq_threads_repository_number UNIQUE (repository, number), 
	CONSTRAINT fk_threads_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "threads" VALUES(1,1,'draft','reviewer/widgets',1,'https://github.com/reviewer/widgets/pull/1',0,'1437a0f4c117816430dbf90de9fdcdcddaa28b91',0,NULL,NULL,'2026-12-25 17:24:35.063734');
INSERT INTO "threads" VALUES(2,1,'upstream','acme/widgets',2,'https://github.com/acme/widgets/pull/2',0,'1437a0f4c117816430dbf90de9fdcdcddaa28b91',0,'2026-12-25 20:24:53.432983',NULL,'2026-12-25 17:24:49.570157');
CREATE TABLE transitions (
	id INTEGER NOT NULL, 
	investigation_id INTEGER NOT NULL, 
	round INTEGER NOT NULL, 
	old_stage TEXT, 
	new_stage TEXT NOT NULL, 
	event TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_transitions PRIMARY KEY (id), 
	CONSTRAINT fk_transitions_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "transitions" VALUES(1,1,0,NULL,'queued','queued','sweep','disabled by acme/widgets#1','2026-12-25 17:24:23.910394');
INSERT INTO "transitions" VALUES(2,1,1,'queued','locating','started','triage','on Linux, AMD EPYC (2 CPUs)','2026-12-25 17:24:24.571474');
INSERT INTO "transitions" VALUES(3,1,1,'locating','reproducing','located','triage','found test/test_planner.py::TestPlanner::test_default','2026-12-25 17:24:25.228321');
INSERT INTO "transitions" VALUES(4,1,1,'reproducing','diagnosing','reproduced','triage','failed at 86b4839be6, in CI''s order','2026-12-25 17:24:25.498410');
INSERT INTO "transitions" VALUES(5,1,1,'diagnosing','repairing','diagnosed','triage','cause: order-dependence','2026-12-25 17:24:29.002753');
INSERT INTO "transitions" VALUES(6,1,1,'repairing','proving','patch-written','triage','Restore the state that test_b_override changes','2026-12-25 17:24:29.298062');
INSERT INTO "transitions" VALUES(7,1,1,'proving','proved','patch-proved','triage','the patch passed the gate','2026-12-25 17:24:34.594206');
INSERT INTO "transitions" VALUES(8,1,1,'proved','in-review','published','triage','https://github.com/reviewer/widgets/pull/1','2026-12-25 17:24:35.070642');
INSERT INTO "transitions" VALUES(9,1,1,'in-review','upstream','approved','maintainer','https://github.com/acme/widgets/pull/2','2026-12-25 17:24:49.573264');
INSERT INTO "transitions" VALUES(10,1,1,'upstream','landed','landed','triage','as fff02e84aa (merge-bot)','2026-12-25 17:24:52.044669');
INSERT INTO "transitions" VALUES(11,2,0,NULL,'queued','queued','operator','asked for','2026-12-25 17:24:53.708464');
INSERT INTO "transitions" VALUES(12,3,0,NULL,'queued','queued','operator','asked for','2026-12-25 17:24:53.826574');
INSERT INTO "transitions" VALUES(13,2,1,'queued','locating','started','triage','on Linux, AMD EPYC (2 CPUs)','2026-12-25 17:24:53.951781');
INSERT INTO "transitions" VALUES(14,3,1,'queued','locating','started','triage','on Linux, AMD EPYC (2 CPUs)','2026-12-25 17:24:54.044992');
INSERT INTO "transitions" VALUES(15,2,1,'locating','finished','concluded','triage','needs-hardware: rocm','2026-12-25 17:24:54.124236');
CREATE TABLE visits (
	thread_id INTEGER NOT NULL, 
	changed_at DATETIME, 
	CONSTRAINT pk_visits PRIMARY KEY (thread_id), 
	CONSTRAINT fk_visits_thread_id FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "visits" VALUES(1,NULL);
INSERT INTO "visits" VALUES(2,NULL);
CREATE TABLE wants (
	investigation_id INTEGER NOT NULL, 
	what TEXT, 
	since DATETIME NOT NULL, 
	lacks_room BOOLEAN NOT NULL, 
	CONSTRAINT pk_wants PRIMARY KEY (investigation_id), 
	CONSTRAINT fk_wants_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "wants" VALUES(2,'a runner with a ROCm GPU','2026-12-25 17:24:54.155255',0);
CREATE TABLE workflow_runs (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	dispatch_id INTEGER NOT NULL, 
	sent_at DATETIME, 
	repository TEXT, 
	run_id BIGINT, 
	url TEXT, 
	ended_at DATETIME, 
	CONSTRAINT pk_workflow_runs PRIMARY KEY (id), 
	CONSTRAINT uq_workflow_runs_dispatch_id UNIQUE (dispatch_id), 
	CONSTRAINT fk_workflow_runs_dispatch_id FOREIGN KEY(dispatch_id) REFERENCES dispatches (id)
);
CREATE INDEX ix_deliveries_handled_at ON deliveries (handled_at);
CREATE INDEX ix_comments_repository_number ON comments (repository, number);
CREATE INDEX ix_comments_reaction ON comments (reaction);
CREATE INDEX ix_messages_unsent ON messages (unsent);
CREATE INDEX ix_investigations_joined_id ON investigations (joined_id);
CREATE INDEX ix_investigations_stage ON investigations (stage);
CREATE INDEX ix_investigations_cause_key ON investigations (cause_key);
CREATE INDEX ix_runners_queue ON runners (queue);
CREATE INDEX ix_sweeps_repository ON sweeps (repository);
CREATE INDEX ix_agenda_due_at ON agenda (due_at);
CREATE INDEX ix_commands_investigation_id ON commands (investigation_id);
CREATE INDEX ix_commands_answered_at ON commands (answered_at);
CREATE INDEX ix_transitions_investigation_id ON transitions (investigation_id);
CREATE INDEX ix_failures_signature ON failures (signature);
CREATE INDEX ix_patches_investigation_id ON patches (investigation_id);
CREATE INDEX ix_model_uses_at ON model_uses (at);
CREATE INDEX ix_model_uses_investigation_id ON model_uses (investigation_id);
CREATE INDEX ix_findings_investigation_id ON findings (investigation_id);
CREATE INDEX ix_threads_head ON threads (head);
CREATE INDEX ix_threads_investigation_id ON threads (investigation_id);
CREATE INDEX ix_wants_what ON wants (what);
CREATE INDEX ix_summaries_group_key ON summaries (group_key);
CREATE INDEX ix_summaries_totals ON summaries (state, need, status, cause, platforms);
CREATE INDEX ix_summaries_state_updated_at_investigation_id ON summaries (state, updated_at, investigation_id);
CREATE INDEX ix_summaries_need_updated_at_investigation_id ON summaries (need, updated_at, investigation_id);
CREATE INDEX ix_runs_job_id ON runs (job_id);
CREATE INDEX ix_runs_key ON runs ("key");
CREATE INDEX ix_runs_setup_target ON runs (setup, target);
CREATE INDEX ix_approvals_investigation_id ON approvals (investigation_id);
CREATE INDEX ix_landings_investigation_id ON landings (investigation_id);
CREATE INDEX ix_dispatches_job_id ON dispatches (job_id);
CREATE INDEX ix_dispatches_state_queue ON dispatches (state, queue);
CREATE INDEX ix_dispatches_investigation_id ON dispatches (investigation_id);
CREATE INDEX ix_workflow_runs_ended_at ON workflow_runs (ended_at);
CREATE INDEX ix_disabled_investigation_id ON disabled (investigation_id);
CREATE INDEX ix_disabled_repository_number ON disabled (repository, number);
COMMIT;
