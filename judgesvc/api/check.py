"""CheckService: probe the sidecars against the protocol."""

from judgesvc.api.calls import Servicer, rpc
from judgesvc.core.identity import Principal, Role
from judgesvc.service.conformance import check_sidecars
from judgesvc.v1 import check_pb2 as pb
from judgesvc.wire.verdicts import fill_fault


class CheckServicer(Servicer):
    @rpc(Role.ADMIN)
    async def CheckSidecars(
        self, request: pb.CheckSidecarsRequest, caller: Principal
    ) -> pb.CheckSidecarsResponse:
        reply = pb.CheckSidecarsResponse()
        findings = await check_sidecars(
            self.service.runtime, self.service.fleet, request.health_only
        )
        for sidecar, check, ok, detail, fault in findings:
            message = reply.findings.add(sidecar=sidecar, check=check, ok=ok, detail=detail)
            if fault:
                fill_fault(message.fault, fault)
        return reply
