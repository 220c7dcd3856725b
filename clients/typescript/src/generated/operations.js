// Generated from /openapi.json by `clients/run generate`. Do not edit.
export class Operations {
 showApp(query, options) { return this.send("GET", "/v1/app", {query}, options); }
 deploy(body, options) { return this.send("PUT", "/v1/app", {body}, options); }
 listTypes(query, options) { return this.list("/v1/app/types", {query}, options); }
 listVersions(query, options) { return this.list("/v1/app/versions", {query}, options); }
 listAssignments(query, options) { return this.list("/v1/assignments", {query}, options); }
 claimNext(body, options) { return this.send("POST", "/v1/assignments/next", {body}, options); }
 listAudit(query, options) { return this.list("/v1/audit", {query}, options); }
 listBroken(query, options) { return this.list("/v1/broken", {query}, options); }
 retryBroken(body, options) { return this.send("POST", "/v1/broken/retry", {body}, options); }
 skipBroken(body, options) { return this.send("POST", "/v1/broken/skip", {body}, options); }
 summarizeBroken(query, options) { return this.list("/v1/broken/summary", {query}, options); }
 extendCalls(body, options) { return this.send("POST", "/v1/calls/extend", {body}, options); }
 finishCalls(body, options) { return this.send("POST", "/v1/calls/finish", {body}, options); }
 takeCalls(body, options) { return this.send("POST", "/v1/calls/take", {body}, options); }
 listCases(query, options) { return this.list("/v1/cases", {query}, options); }
 createCase(body, options) { return this.send("POST", "/v1/cases", {body}, options); }
 exportCases(query, options) { return this.send("GET", "/v1/cases.csv", {query}, options); }
 createBatch(body, options) { return this.send("POST", "/v1/cases/batch", {body}, options); }
 bulk(body, options) { return this.send("POST", "/v1/cases/bulk", {body}, options); }
 migrate(body, options) { return this.send("POST", "/v1/cases/migrate", {body}, options); }
 showCase(path, options) { return this.send("GET", "/v1/cases/{id}", {path}, options); }
 act(path, body, options) { return this.send("POST", "/v1/cases/{id}/act", {path, body}, options); }
 attach(path, body, options) { return this.send("POST", "/v1/cases/{id}/attach", {path, body}, options); }
 changeStage(path, body, options) { return this.send("POST", "/v1/cases/{id}/change-stage", {path, body}, options); }
 continueWait(path, body, options) { return this.send("POST", "/v1/cases/{id}/continue", {path, body}, options); }
 dependencies(path, body, options) { return this.send("POST", "/v1/cases/{id}/dependencies", {path, body}, options); }
 diagram(path, options) { return this.send("GET", "/v1/cases/{id}/diagram", {path}, options); }
 showHistory(path, query, options) { return this.list("/v1/cases/{id}/history", {path, query}, options); }
 exportHistory(path, options) { return this.send("GET", "/v1/cases/{id}/history.csv", {path}, options); }
 lock(path, body, options) { return this.send("POST", "/v1/cases/{id}/lock", {path, body}, options); }
 note(path, body, options) { return this.send("POST", "/v1/cases/{id}/note", {path, body}, options); }
 showOptions(path, options) { return this.send("GET", "/v1/cases/{id}/options", {path}, options); }
 perform(path, body, options) { return this.send("POST", "/v1/cases/{id}/perform", {path, body}, options); }
 purge(path, body, options) { return this.send("POST", "/v1/cases/{id}/purge", {path, body}, options); }
 raiseTicket(path, body, options) { return this.send("POST", "/v1/cases/{id}/raise-ticket", {path, body}, options); }
 reassign(path, body, options) { return this.send("POST", "/v1/cases/{id}/reassign", {path, body}, options); }
 redact(path, body, options) { return this.send("POST", "/v1/cases/{id}/redact", {path, body}, options); }
 reopen(path, body, options) { return this.send("POST", "/v1/cases/{id}/reopen", {path, body}, options); }
 reschedule(path, body, options) { return this.send("POST", "/v1/cases/{id}/reschedule", {path, body}, options); }
 resolve(path, body, options) { return this.send("POST", "/v1/cases/{id}/resolve", {path, body}, options); }
 setStatus(path, body, options) { return this.send("POST", "/v1/cases/{id}/set-status", {path, body}, options); }
 signal(path, body, options) { return this.send("POST", "/v1/cases/{id}/signal", {path, body}, options); }
 unlock(path, body, options) { return this.send("POST", "/v1/cases/{id}/unlock", {path, body}, options); }
 update(path, body, options) { return this.send("POST", "/v1/cases/{id}/update", {path, body}, options); }
 why(path, options) { return this.send("GET", "/v1/cases/{id}/why", {path}, options); }
 census(query, options) { return this.list("/v1/census", {query}, options); }
 showClock(options) { return this.send("GET", "/v1/clock", {}, options); }
 moveClock(body, options) { return this.send("POST", "/v1/clock", {body}, options); }
 listEvents(query, options) { return this.send("GET", "/v1/events", {query}, options); }
 showFleet(options) { return this.send("GET", "/v1/fleet", {}, options); }
 listSamples(query, options) { return this.list("/v1/fleet/samples", {query}, options); }
 eventLog(query, options) { return this.send("GET", "/v1/history", {query}, options); }
 listLocks(query, options) { return this.list("/v1/locks", {query}, options); }
 listOperations(query, options) { return this.list("/v1/operations", {query}, options); }
 showOperation(path, options) { return this.send("GET", "/v1/operations/{id}", {path}, options); }
 cancelOperation(path, options) { return this.send("POST", "/v1/operations/{id}/cancel", {path}, options); }
 listOperationItems(path, query, options) { return this.list("/v1/operations/{id}/items", {path, query}, options); }
 listPeople(query, options) { return this.list("/v1/people", {query}, options); }
 changePeople(body, options) { return this.send("POST", "/v1/people", {body}, options); }
 showPerson(path, options) { return this.send("GET", "/v1/people/{name}", {path}, options); }
 setPerson(path, body, options) { return this.send("PUT", "/v1/people/{name}", {path, body}, options); }
 removePerson(path, options) { return this.send("DELETE", "/v1/people/{name}", {path}, options); }
 listQueues(query, options) { return this.list("/v1/queues", {query}, options); }
 setRate(path, body, options) { return this.send("PUT", "/v1/queues/{name}", {path, body}, options); }
 pauseQueue(path, options) { return this.send("POST", "/v1/queues/{name}/pause", {path}, options); }
 resumeQueue(path, options) { return this.send("POST", "/v1/queues/{name}/resume", {path}, options); }
 reportSlas(query, options) { return this.send("GET", "/v1/reports/slas", {query}, options); }
 reportStages(query, options) { return this.send("GET", "/v1/reports/stages", {query}, options); }
 reportTasks(query, options) { return this.send("GET", "/v1/reports/tasks", {query}, options); }
 reportVolume(query, options) { return this.send("GET", "/v1/reports/volume", {query}, options); }
 retain(body, options) { return this.send("POST", "/v1/retain", {body}, options); }
 listSettings(query, options) { return this.list("/v1/settings", {query}, options); }
 setSetting(path, body, options) { return this.send("PUT", "/v1/settings/{name}", {path, body}, options); }
 listSignals(query, options) { return this.list("/v1/signals", {query}, options); }
 sendSignals(body, options) { return this.send("POST", "/v1/signals", {body}, options); }
 listSlas(query, options) { return this.list("/v1/slas", {query}, options); }
 recalculate(body, options) { return this.send("POST", "/v1/slas/recalculate", {body}, options); }
 whoami(options) { return this.send("GET", "/v1/whoami", {}, options); }
 listWorkbaskets(query, options) { return this.list("/v1/workbaskets", {query}, options); }
}
