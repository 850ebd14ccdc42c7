store: "sqlite:///judgesvc.db"
listen: {grpc: "127.0.0.1:50051"}
limits: {max_in_flight: 8, drain_s: 5}
tls: {cert_file: a.pem, key_file: a.key}
verdicts: {keep_days: 3}
validation: {min_kappa: 0.6}
