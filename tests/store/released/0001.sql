-- The demo's database at schema 0001, with its first three jobs and their runs.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE facts (
	investigation_id INTEGER NOT NULL,
	round INTEGER NOT NULL,
	name TEXT NOT NULL,
	value JSON NOT NULL,
	CONSTRAINT pk_facts PRIMARY KEY (investigation_id, round, name),
	CONSTRAINT fk_facts_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "facts" VALUES(1,1,'request','{"main": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "interpreters": [{"path": "/opt/env/bin/python", "version": "3.11.7", "packages": "87eea49862596904", "folders": ["/opt/python", "/opt/python/lib/python3.11", "/opt/python/lib/python3.11/lib-dynload", "/opt/triage", "/opt/env", "/opt/env/lib/python3.11/site-packages"]}], "machine": "Linux, AMD EPYC (2 CPUs)", "issue": {"title": "DISABLED test_ragged_edge (__main__.TestTiles)", "kind": "test", "body": "Platforms: linux", "tests": [{"name": "test_ragged_edge", "suite": "TestTiles", "platforms": ["linux"]}]}, "test": {"name": "test_ragged_edge", "suite": "TestTiles", "platforms": ["linux"]}, "evidence": {"failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "kind": "assertion", "exception": "AssertionError", "message": "20 != 6", "file": "test/test_tiles.py", "line": 14, "statement": "self.assertEqual(len(corners), 6)", "log_line": 28, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}], "numbers": {"actual": 20.0, "expected": 6.0}, "signature": "0bfd768ff3c59e66", "excerpt": "self = <test_tiles.TestTiles testMethod=test_ragged_edge>\n    def test_ragged_edge(self):\n        corners = tiling.tiles(100, 130)\n        self.assertEqual(corners[0], (0, 0))\n        self.assertEqual(len(set(corners)), len(corners))\n>       self.assertEqual(len(corners), 6)\nE       AssertionError: 20 != 6\ntest/test_tiles.py:14: AssertionError"}, "environment": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "3.11.7", "system": "linux", "workspace": "/var/lib/triage/demo/project", "framework": "pytest"}, "ran_before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"], "source": "ci.log", "copy": "evidence/9ac03be3399ac6962c8e1de5b9cea8148c6e4ba4b8af51e9db2e65ae03cab46f.gz", "looked": [{"place": "ci.log", "found": "the test failing"}]}, "ci_commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc"}');
INSERT INTO "facts" VALUES(1,1,'target','{"plain": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge"}, "sandboxed": true}');
INSERT INTO "facts" VALUES(1,1,'reproduction','{"at_ci_commit": null, "on_main": {"tallies": [{"arm": {"label": "in CI''s order", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"]}}, "runs": [{"key": "9fc2e851280eb32665d687c4", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.012283, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}], "hit": {"arm": {"label": "in CI''s order", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"]}}, "runs": [{"key": "9fc2e851280eb32665d687c4", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.012283, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}}}');
INSERT INTO "facts" VALUES(1,1,'cause','{"kind": "order-dependence", "failing": {"arm": {"label": "after the polluter", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_small_tiles"]}, "runs": 12, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "ba4b9f41d358081588c3c006", "verdict": "failed", "forked": true}, {"key": "fff9a548a42eb7f81894ff4e", "verdict": "failed", "attempt": 1, "forked": true}, {"key": "04e6d2ec2538a0b977344eaa", "verdict": "failed", "attempt": 2, "forked": true}, {"key": "19b0769a5ce9f0bc5295256a", "verdict": "failed", "attempt": 3, "forked": true}, {"key": "989265441df2f72636b81687", "verdict": "failed", "attempt": 4, "forked": true}, {"key": "80f9852b1f968f9960a35dcf", "verdict": "failed", "attempt": 5, "forked": true}, {"key": "2a18ab80a9a035b08e7d7d19", "verdict": "failed", "attempt": 6, "forked": true}, {"key": "77e480ec8311207b9a11c899", "verdict": "failed", "attempt": 7, "forked": true}, {"key": "446becf3bc43e9966c3b1ffa", "verdict": "failed", "attempt": 8, "forked": true}, {"key": "91fe9acf52440b312e10f402", "verdict": "failed", "attempt": 9, "forked": true}, {"key": "729abc943639a012e2595897", "verdict": "failed", "attempt": 10, "forked": true}, {"key": "aeb9226212c55e27dda451c7", "verdict": "failed", "attempt": 11, "forked": true}, {"key": "97543e1e40d0a752fb17f8d6", "verdict": "failed"}], "failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.003707, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}, "control": {"arm": {"label": "alone", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge"}, "runs": 3, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "d6c6ca7a7a1fefaa10898f28", "verdict": "passed", "forked": true}, {"key": "5c842da2ffeee46b814b8379", "verdict": "passed", "attempt": 1, "forked": true}, {"key": "53dd48f56aca76bc5e2db3ec", "verdict": "passed", "attempt": 2, "forked": true}, {"key": "6a57fe6021d2b741f47a875e", "verdict": "passed"}]}, "as_found": {"label": "in CI''s order", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"]}}, "polluters": ["test/test_settings.py::TestSettings::test_small_tiles"], "leaks": {"items": [{"polluter": "test/test_settings.py::TestSettings::test_small_tiles", "description": "the attribute tiling.tile_size (64, then 32)", "kind": "attribute", "module": "tiling", "file": "tiling/__init__.py", "name": "tile_size", "stack": [{"file": "test/test_settings.py", "line": 14, "function": "test_small_tiles"}, {"file": "tiling/__init__.py", "line": 10, "function": "set_tile_size"}]}], "confirmed": true, "run": "1e21d3cc9ef3da269a32ca14"}, "turn": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "parent": "f144c696e9e00572aabc19161c3d432f698dd50d", "tallies": [{"arm": {"label": "at 7648cc249f", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_small_tiles"]}, "least_runs": 3}, "runs": [{"key": "ba4b9f41d358081588c3c006", "verdict": "failed", "forked": true}, {"key": "97543e1e40d0a752fb17f8d6", "verdict": "failed"}], "failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.003707, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}, {"arm": {"label": "at f144c696e9", "conditions": {"commit": "f144c696e9e00572aabc19161c3d432f698dd50d", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_small_tiles"]}, "least_runs": 3}, "runs": [{"key": "23c3a899133d539f6ceedb65", "verdict": "passed", "forked": true}, {"key": "1a80d0a7901040ffb54de804", "verdict": "passed"}]}], "oldest": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc"}, "culprit": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "parent": "f144c696e9e00572aabc19161c3d432f698dd50d", "subject": "Test the tile size setting", "files": ["test/test_settings.py"]}}');
INSERT INTO "facts" VALUES(1,1,'conclusion','{"outcome": "fix-proposed"}');
CREATE TABLE failures (
	investigation_id INTEGER NOT NULL,
	round INTEGER NOT NULL,
	signature TEXT,
	sighting JSON NOT NULL,
	CONSTRAINT pk_failures PRIMARY KEY (investigation_id, round),
	CONSTRAINT fk_failures_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id)
);
INSERT INTO "failures" VALUES(1,1,'0bfd768ff3c59e66','{"failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "kind": "assertion", "exception": "AssertionError", "message": "20 != 6", "file": "test/test_tiles.py", "line": 14, "statement": "self.assertEqual(len(corners), 6)", "log_line": 28, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}], "numbers": {"actual": 20.0, "expected": 6.0}, "signature": "0bfd768ff3c59e66", "excerpt": "self = <test_tiles.TestTiles testMethod=test_ragged_edge>\n    def test_ragged_edge(self):\n        corners = tiling.tiles(100, 130)\n        self.assertEqual(corners[0], (0, 0))\n        self.assertEqual(len(set(corners)), len(corners))\n>       self.assertEqual(len(corners), 6)\nE       AssertionError: 20 != 6\ntest/test_tiles.py:14: AssertionError"}, "expected": {"kind": "assertion", "exception": "AssertionError", "message": "20 != 6", "sites": [{"file": "test/test_tiles.py", "line": 14, "first_line": 14, "last_line": 14, "function": "TestTiles.test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)", "assertion": [3, 3], "owner": "TestTiles.test_ragged_edge"}], "commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc"}, "from_ci": true, "on_main": {"file": "test/test_tiles.py", "line": 14, "first_line": 14, "last_line": 14, "function": "TestTiles.test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)", "assertion": [3, 3], "owner": "TestTiles.test_ragged_edge"}}');
CREATE TABLE investigation_issues (
	investigation_id INTEGER NOT NULL,
	issue_id INTEGER NOT NULL,
	CONSTRAINT pk_investigation_issues PRIMARY KEY (investigation_id, issue_id),
	CONSTRAINT fk_investigation_issues_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id),
	CONSTRAINT fk_investigation_issues_issue_id FOREIGN KEY(issue_id) REFERENCES issues (id)
);
INSERT INTO "investigation_issues" VALUES(1,1);
CREATE TABLE investigation_pull_requests (
	investigation_id INTEGER NOT NULL,
	pull_request_id INTEGER NOT NULL,
	CONSTRAINT pk_investigation_pull_requests PRIMARY KEY (investigation_id, pull_request_id),
	CONSTRAINT fk_investigation_pull_requests_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id),
	CONSTRAINT fk_investigation_pull_requests_pull_request_id FOREIGN KEY(pull_request_id) REFERENCES pull_requests (id)
);
CREATE TABLE investigation_tests (
	investigation_id INTEGER NOT NULL,
	test_id INTEGER NOT NULL,
	CONSTRAINT pk_investigation_tests PRIMARY KEY (investigation_id, test_id),
	CONSTRAINT fk_investigation_tests_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id),
	CONSTRAINT fk_investigation_tests_test_id FOREIGN KEY(test_id) REFERENCES tests (id)
);
INSERT INTO "investigation_tests" VALUES(1,1);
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
	CONSTRAINT fk_investigations_joined_id FOREIGN KEY(joined_id) REFERENCES investigations (id),
	CONSTRAINT uq_investigations_identity UNIQUE (identity)
);
INSERT INTO "investigations" VALUES(1,'9736da4fcb8edb1245a55781','investigate','/var/lib/triage/demo/project','test/test_tiles.py::TestTiles::test_ragged_edge','proved','fix-proposed',1,'d66db10f133fcb1056ad8931','1fc23e6e230efc40065fc18c-74e1b7ca','b7764bfc5deccba968113f54',NULL,'2026-12-25 14:12:08.462941','2026-12-25 14:12:37.634281');
CREATE TABLE issue_tests (
	issue_id INTEGER NOT NULL,
	test_id INTEGER NOT NULL,
	CONSTRAINT pk_issue_tests PRIMARY KEY (issue_id, test_id),
	CONSTRAINT fk_issue_tests_issue_id FOREIGN KEY(issue_id) REFERENCES issues (id),
	CONSTRAINT fk_issue_tests_test_id FOREIGN KEY(test_id) REFERENCES tests (id)
);
INSERT INTO "issue_tests" VALUES(1,1);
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
INSERT INTO "issues" VALUES(1,'b1c55b21fefbf848b41e6850',NULL,NULL,NULL,'DISABLED test_ragged_edge (__main__.TestTiles)');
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
	CONSTRAINT fk_jobs_investigation_id FOREIGN KEY(investigation_id) REFERENCES investigations (id),
	CONSTRAINT uq_jobs_investigation_id_round_key UNIQUE (investigation_id, round, "key")
);
INSERT INTO "jobs" VALUES(1,1,1,'512992a9939c092a7ae1a158',1,'Compare','{"arms": [{"label": "listing the tests", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "files": ["test/test_tiles.py"], "collect_only": true}}, {"label": "alone", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "fresh": true}}]}','{"tallies": [{"arm": {"label": "listing the tests", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "files": ["test/test_tiles.py"], "collect_only": true}}, "runs": [{"key": "7f3fc4ed2bfc9c81fd2434ec", "verdict": "not-run", "forked": true}]}, {"arm": {"label": "alone", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "fresh": true}}, "runs": [{"key": "6a57fe6021d2b741f47a875e", "verdict": "passed"}]}]}','2026-12-25 14:12:08.778618','2026-12-25 14:12:12.208774');
INSERT INTO "jobs" VALUES(2,1,1,'4c71af5b43323e739fe95135',1,'Observe','{"label": "listing the tests", "conditions": [{"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "files": ["test/test_tiles.py"], "collect_only": true}]}','{"trials": [{"key": "7f3fc4ed2bfc9c81fd2434ec", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "files": ["test/test_tiles.py"], "collect_only": true}, "collected": ["test/test_tiles.py::TestTiles::test_empty_matrix", "test/test_tiles.py::TestTiles::test_ragged_edge"], "status": 5, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 1.929, "peak_memory_mib": 31}], "verdicts": ["not-run"]}','2026-12-25 14:12:12.233507','2026-12-25 14:12:12.286735');
INSERT INTO "jobs" VALUES(3,1,1,'f4b496634b7d34012400f326',1,'Search','{"arms": [{"label": "in CI''s order", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"]}}, {"label": "alone", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge"}}]}','{"tallies": [{"arm": {"label": "in CI''s order", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"]}}, "runs": [{"key": "9fc2e851280eb32665d687c4", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.012283, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}], "hit": {"arm": {"label": "in CI''s order", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"]}}, "runs": [{"key": "9fc2e851280eb32665d687c4", "verdict": "failed", "forked": true}], "failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.012283, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}}','2026-12-25 14:12:12.446413','2026-12-25 14:12:12.813478');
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
INSERT INTO "patches" VALUES(1,1,1,1,'{"patch": "diff --git a/test/test_settings.py b/test/test_settings.py\nindex 6dc6c5b..48452d3 100644\n--- a/test/test_settings.py\n+++ b/test/test_settings.py\n@@ -11,6 +11,7 @@ class TestSettings(unittest.TestCase):\n         self.assertEqual(tiling.tiles(1, 1), [(0, 0)])\n \n     def test_small_tiles(self):\n+        self.addCleanup(setattr, tiling, \"tile_size\", tiling.tile_size)\n         tiling.set_tile_size(32)\n         self.assertEqual(len(tiling.tiles(64, 64)), 4)\n \n", "title": "Restore the state that test_small_tiles changes", "summary": "The patch adds a clean-up to `test_small_tiles` for the attribute tiling.tile_size.", "judgement": {"checks": [{"name": "failed before", "passed": true, "detail": "Without the patch it failed 13 of 13 runs after the polluter: it failed at test/test_tiles.py:14 (AssertionError: 20 != 6).", "essential": true, "runs": ["ba4b9f41d358081588c3c006", "fff9a548a42eb7f81894ff4e", "04e6d2ec2538a0b977344eaa", "19b0769a5ce9f0bc5295256a", "989265441df2f72636b81687", "80f9852b1f968f9960a35dcf", "2a18ab80a9a035b08e7d7d19", "77e480ec8311207b9a11c899", "446becf3bc43e9966c3b1ffa", "91fe9acf52440b312e10f402", "729abc943639a012e2595897", "aeb9226212c55e27dda451c7", "97543e1e40d0a752fb17f8d6"]}, {"name": "passes after", "passed": true, "detail": "It passed 1 of 1 run after the polluter, and 1 of 1 in CI''s order, each in a fresh process. The chance of that by luck is 0.95%.", "essential": true, "runs": ["feac8a2eea693a52deb3a387", "bd05fe5436e52b5a53fa5694"]}, {"name": "really ran", "passed": true, "detail": "It reached test/test_tiles.py:14, where it failed before, and imported no patched file from outside the checkout.", "essential": true, "runs": ["604d88f4fde5922b02718a89"]}, {"name": "can still fail", "passed": true, "detail": "test_ragged_edge is unchanged, and fails when `tiles` gives a wrong value. test_small_tiles caught 1 of 4 planted faults, and missed none that the old test caught.", "essential": true, "runs": ["604d88f4fde5922b02718a89", "5c6a237be8a863b5a2f73004", "e7cf86eb12f4078d77e50258", "f5d9b57731a28af81d3b5535", "bd6118541b4184925041e007", "83601312a523e9397a8c7f65", "a661c425aa92dbd4d3683018", "eedfb2b2605456727eb1aa05", "34a85127df82b67d1b75c9b9", "5ed622d8632ed070d6f629a1", "568af78a70c44b3bfac416ac", "f09958554eee5f45a43a7103"]}, {"name": "weakens nothing", "passed": true, "detail": "Nothing was found that is swallowed, retried, skipped, dropped, mocked or loosened; no assertion is rewritten.", "essential": true}, {"name": "other platforms and neighbours", "passed": true, "detail": "All that passed in test/test_tiles.py, test/test_settings.py still passes. Neighbours run: 5 on Python 3.11.7.", "runs": ["52afc5a4dd371196e342df98", "910bda78e9d3efa7a88680c4"]}, {"name": "words are true", "passed": true, "detail": "Its words cite no path, name, commit or figure."}, {"name": "small and clean", "passed": true, "detail": "It changes 1 file (+1 -0 lines). No lint command is configured."}], "before": {"arm": {"label": "after the polluter", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_small_tiles"]}, "runs": 12, "seconds": 10.0, "least_runs": 3}, "runs": [{"key": "ba4b9f41d358081588c3c006", "verdict": "failed", "forked": true}, {"key": "fff9a548a42eb7f81894ff4e", "verdict": "failed", "attempt": 1, "forked": true}, {"key": "04e6d2ec2538a0b977344eaa", "verdict": "failed", "attempt": 2, "forked": true}, {"key": "19b0769a5ce9f0bc5295256a", "verdict": "failed", "attempt": 3, "forked": true}, {"key": "989265441df2f72636b81687", "verdict": "failed", "attempt": 4, "forked": true}, {"key": "80f9852b1f968f9960a35dcf", "verdict": "failed", "attempt": 5, "forked": true}, {"key": "2a18ab80a9a035b08e7d7d19", "verdict": "failed", "attempt": 6, "forked": true}, {"key": "77e480ec8311207b9a11c899", "verdict": "failed", "attempt": 7, "forked": true}, {"key": "446becf3bc43e9966c3b1ffa", "verdict": "failed", "attempt": 8, "forked": true}, {"key": "91fe9acf52440b312e10f402", "verdict": "failed", "attempt": 9, "forked": true}, {"key": "729abc943639a012e2595897", "verdict": "failed", "attempt": 10, "forked": true}, {"key": "aeb9226212c55e27dda451c7", "verdict": "failed", "attempt": 11, "forked": true}, {"key": "97543e1e40d0a752fb17f8d6", "verdict": "failed"}], "failure": {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.003707, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}}, "after": {"arm": {"label": "with the patch, after the polluter", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_small_tiles"], "patches": ["diff --git a/test/test_settings.py b/test/test_settings.py\nindex 6dc6c5b..48452d3 100644\n--- a/test/test_settings.py\n+++ b/test/test_settings.py\n@@ -11,6 +11,7 @@ class TestSettings(unittest.TestCase):\n         self.assertEqual(tiling.tiles(1, 1), [(0, 0)])\n \n     def test_small_tiles(self):\n+        self.addCleanup(setattr, tiling, \"tile_size\", tiling.tile_size)\n         tiling.set_tile_size(32)\n         self.assertEqual(len(tiling.tiles(64, 64)), 4)\n \n"], "fresh": true}}, "runs": [{"key": "feac8a2eea693a52deb3a387", "verdict": "passed"}]}, "remarks": ["The tests executed 1 of 1 changed statement.", "With the patch the test takes 0.0061 s (the median of 1 run)."], "after_as_found": {"arm": {"label": "with the patch, in CI''s order", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"], "patches": ["diff --git a/test/test_settings.py b/test/test_settings.py\nindex 6dc6c5b..48452d3 100644\n--- a/test/test_settings.py\n+++ b/test/test_settings.py\n@@ -11,6 +11,7 @@ class TestSettings(unittest.TestCase):\n         self.assertEqual(tiling.tiles(1, 1), [(0, 0)])\n \n     def test_small_tiles(self):\n+        self.addCleanup(setattr, tiling, \"tile_size\", tiling.tile_size)\n         tiling.set_tile_size(32)\n         self.assertEqual(len(tiling.tiles(64, 64)), 4)\n \n"], "fresh": true}, "vary": []}, "runs": [{"key": "bd05fe5436e52b5a53fa5694", "verdict": "passed"}]}}}','2026-12-25 14:12:25.921178');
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
	CONSTRAINT fk_pull_requests_patch_id FOREIGN KEY(patch_id) REFERENCES patches (id),
	CONSTRAINT uq_pull_requests_repository_number UNIQUE (repository, number)
);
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
INSERT INTO "runs" VALUES(1,1,'1fc23e6e230efc40065fc18c-74e1b7ca','7f3fc4ed2bfc9c81fd2434ec','','listing the tests','not-run',1.929,1,'{"key": "7f3fc4ed2bfc9c81fd2434ec", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "files": ["test/test_tiles.py"], "collect_only": true}, "collected": ["test/test_tiles.py::TestTiles::test_empty_matrix", "test/test_tiles.py::TestTiles::test_ragged_edge"], "status": 5, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 1.929, "peak_memory_mib": 31}',X'789CE3CACB5728492D2E2956284ACC53C8CC5330D0333029E6020059C506F2','2026-12-25 14:12:10.879617');
INSERT INTO "runs" VALUES(2,1,'1fc23e6e230efc40065fc18c-74e1b7ca','6a57fe6021d2b741f47a875e','test/test_tiles.py::TestTiles::test_ragged_edge','alone','passed',3.2,1,'{"key": "6a57fe6021d2b741f47a875e", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "fresh": true}, "records": [{"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "passed", "seconds": 0.011147}], "status": 0, "observations": {"seeds": {}}, "sandboxed": true, "seconds": 3.2, "peak_memory_mib": 41}',X'789CD353A01288363430508DE5325428482C2E4E4D51C8CC5330D033B42CE6020091A20FD4','2026-12-25 14:12:12.173970');
INSERT INTO "runs" VALUES(3,3,'1fc23e6e230efc40065fc18c-74e1b7ca','9fc2e851280eb32665d687c4','test/test_tiles.py::TestTiles::test_ragged_edge','in CI''s order','failed',0.317,1,'{"key": "9fc2e851280eb32665d687c4", "conditions": {"commit": "7648cc249f11143ae3ebd25fec55dd9ff5c336fc", "python": "/opt/env/bin/python", "target": "test/test_tiles.py::TestTiles::test_ragged_edge", "before": ["test/test_settings.py::TestSettings::test_negative_size_is_refused", "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "test/test_settings.py::TestSettings::test_small_tiles", "test/test_settings.py::TestSettings::test_zero_size_is_refused", "test/test_tiles.py::TestTiles::test_empty_matrix"]}, "records": [{"test": "test/test_settings.py::TestSettings::test_negative_size_is_refused", "outcome": "passed", "seconds": 0.009354}, {"test": "test/test_settings.py::TestSettings::test_one_tile_covers_a_scalar", "outcome": "passed", "seconds": 0.001465}, {"test": "test/test_settings.py::TestSettings::test_small_tiles", "outcome": "passed", "seconds": 0.002105}, {"test": "test/test_settings.py::TestSettings::test_zero_size_is_refused", "outcome": "passed", "seconds": 0.004024}, {"test": "test/test_tiles.py::TestTiles::test_empty_matrix", "outcome": "passed", "seconds": 0.003798}, {"test": "test/test_tiles.py::TestTiles::test_ragged_edge", "outcome": "failed", "seconds": 0.012283, "errors": [{"exception": "AssertionError", "message": "20 != 6", "is_assertion": true, "frames": [{"file": "test/test_tiles.py", "line": 14, "function": "test_ragged_edge", "statement": "self.assertEqual(len(corners), 6)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 873, "function": "assertEqual", "statement": "assertion_func(first, second, msg=msg)"}, {"file": "/opt/python/lib/python3.11/unittest/case.py", "line": 866, "function": "_baseAssertEqual", "statement": "raise self.failureException(msg)"}]}]}], "status": 1, "observations": {"seeds": {}}, "forked": true, "sandboxed": true, "seconds": 0.317, "peak_memory_mib": 32}',X'789C7D8E310BC2301484F7FC8A73D71A05151E6428584170EC5E024963C036E5BD38F4DF9B7670D31B0E8EBB0F8E70D4D8189C95F92DC8337146F69221EF61B03C238E7DC21FC6A85B7D7F34D795DA2FD6E5F8F2524D33515B62BB24A2B5611B82779D77C163875AC4738E696C9813D3F7E101BD2D90DBE284C996912B2FA02B7D11F5019E513C14','2026-12-25 14:12:12.791712');
CREATE TABLE tests (
	id INTEGER NOT NULL,
	identity TEXT NOT NULL,
	repository TEXT,
	suite TEXT,
	name TEXT NOT NULL,
	CONSTRAINT pk_tests PRIMARY KEY (id),
	CONSTRAINT uq_tests_identity UNIQUE (identity)
);
INSERT INTO "tests" VALUES(1,'789aa088a51f10c429522aaf',NULL,'TestTiles','test_ragged_edge');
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
INSERT INTO "transitions" VALUES(1,1,1,NULL,'locating','started','operator','asked for','2026-12-25 14:12:08.489642');
INSERT INTO "transitions" VALUES(2,1,1,'locating','reproducing','located','triage','found test/test_tiles.py::TestTiles::test_ragged_edge','2026-12-25 14:12:12.345545');
INSERT INTO "transitions" VALUES(3,1,1,'reproducing','diagnosing','reproduced','triage','failed at 7648cc249f, in CI''s order','2026-12-25 14:12:12.861084');
INSERT INTO "transitions" VALUES(4,1,1,'diagnosing','repairing','diagnosed','triage','cause: order-dependence','2026-12-25 14:12:24.523565');
INSERT INTO "transitions" VALUES(5,1,1,'repairing','proving','patch-written','triage','Restore the state that test_small_tiles changes','2026-12-25 14:12:25.923504');
INSERT INTO "transitions" VALUES(6,1,1,'proving','proved','patch-proved','triage','the patch passed the gate','2026-12-25 14:12:37.635965');
CREATE INDEX ix_investigations_cause_key ON investigations (cause_key);
CREATE INDEX ix_investigations_joined_id ON investigations (joined_id);
CREATE INDEX ix_investigations_stage ON investigations (stage);
CREATE INDEX ix_failures_signature ON failures (signature);
CREATE INDEX ix_model_uses_at ON model_uses (at);
CREATE INDEX ix_model_uses_investigation_id ON model_uses (investigation_id);
CREATE INDEX ix_patches_investigation_id ON patches (investigation_id);
CREATE INDEX ix_transitions_investigation_id ON transitions (investigation_id);
CREATE INDEX ix_runs_job_id ON runs (job_id);
CREATE INDEX ix_runs_key ON runs ("key");
CREATE INDEX ix_runs_setup_target ON runs (setup, target);
COMMIT;
