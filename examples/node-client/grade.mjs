// Grade one answer. The client is built from protos/ when the program starts.
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const DEADLINE_MS = 30_000;

const { values: options } = parseArgs({
  options: {
    target: { type: "string", default: "127.0.0.1:50051" },
    judge: { type: "string", default: "correctness" },
    input: { type: "string" },
    output: { type: "string" },
    reference: { type: "string", multiple: true },
  },
});

const definition = await protoLoader.load("judgesvc/v1/judge.proto", {
  includeDirs: [fileURLToPath(new URL("../../protos", import.meta.url))],
  enums: String,
  longs: Number,
});
const { JudgeService } = grpc.loadPackageDefinition(definition).judgesvc.v1;
const client = new JudgeService(options.target, grpc.credentials.createInsecure());

const metadata = new grpc.Metadata();
if (process.env.JUDGESVC_TOKEN) metadata.set("authorization", `Bearer ${process.env.JUDGESVC_TOKEN}`);

try {
  const item = { input: options.input, output: options.output, references: options.reference };
  const { verdict } = await promisify(client.grade.bind(client))({ judge: options.judge, item }, metadata, {
    deadline: Date.now() + DEADLINE_MS,
  });
  // An abstention and a fault are verdicts too, and neither means that the answer was wrong.
  const { decision, abstention, fault, disclosure } = verdict;
  const { model, validated } = disclosure;
  console.log(JSON.stringify({ decision, abstention, fault, model, validated }));
  if (fault) process.exitCode = 3;
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
} finally {
  client.close();
}
