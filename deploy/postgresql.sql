-- Run once with psql 15 or later, as a superuser. The passwords come from the environment.
\set ON_ERROR_STOP on
\getenv service_password SERVICE_DATABASE_PASSWORD
\getenv runner_password RUNNER_DATABASE_PASSWORD

BEGIN;
CREATE ROLE triage_service LOGIN PASSWORD :'service_password';
-- The service's role where runners can write, so that nothing planted there acts as the first.
CREATE ROLE triage_queues LOGIN PASSWORD :'service_password';
CREATE ROLE triage_runner LOGIN PASSWORD :'runner_password';
COMMIT;

CREATE DATABASE triage OWNER triage_service;
CREATE DATABASE triage_jobs OWNER triage_queues;
REVOKE ALL ON DATABASE triage, triage_jobs FROM PUBLIC;
-- The service makes the tables, and grants their use to fleet.runner_role.
GRANT CONNECT ON DATABASE triage_jobs TO triage_runner;
