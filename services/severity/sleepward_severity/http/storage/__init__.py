from sleepward_severity.http.storage import erasure, recoveries

routers = [erasure.router, recoveries.router]
