from sleepward_severity.http.review import edits, reports, signing, studies

routers = [studies.router, reports.router, edits.router, signing.router]
