BEGIN TRANSACTION;
CREATE TABLE heads (project TEXT PRIMARY KEY, source BLOB NOT NULL);
INSERT INTO "heads" VALUES('01a2d735-6586-7f57-a678-bfc40ef18922',CAST('version: 1
project: 01a2d735-6586-7f57-a678-bfc40ef18922
repository: http://forge.invalid/acme/shop
forge: gitlab
template: ./template
values:
  name: shop
  python: ''3.10''
visibility: private
' AS BLOB));
CREATE TABLE publications (project TEXT PRIMARY KEY, final INTEGER NOT NULL, record BLOB NOT NULL);
INSERT INTO "publications" VALUES('01a2d735-6586-7f57-a678-bfc40ef18922',0,CAST('{"projection":{"project":{"id":"01a2d735-6586-7f57-a678-bfc40ef18922","head":"sha256:8dfc1ff56ed32ac378f9d10f03ed648756ed43d8cee93aa45c80cf00e15da687","repository":"http://forge.invalid/acme/shop"},"compilation":{"compiler":1,"tree":"587d278d94e5760a591fd585d30d19494d467de3","commit":"3d62c7aeb6fed86b9764c2c489391c6a53fad678"},"publication":{"id":"f548700d-c6d2-4da4-a024-43500d5f9483","status":"provisioning_repository","repository":null,"commit":null,"problem":null}},"plan":{"version":1,"project":"01a2d735-6586-7f57-a678-bfc40ef18922","repository":"http://forge.invalid/acme/shop","forge":"gitlab","template":"./template","values":{"name":"shop","python":"3.10"},"visibility":"private","description":"","branch":"main","predecessors":[]},"write":"intended","answer":""}' AS BLOB));
CREATE TABLE pushes (plan TEXT, project TEXT, server TEXT, heads BLOB NOT NULL, PRIMARY KEY (plan, project, server));
INSERT INTO "pushes" VALUES('forgeonce-plan.yaml','01a2d735-6586-7f57-a678-bfc40ef18922','',CAST('{"heads":["sha256:8dfc1ff56ed32ac378f9d10f03ed648756ed43d8cee93aa45c80cf00e15da687"],"refused":false}' AS BLOB));
COMMIT;
PRAGMA user_version = 1;
