package dev.tagma.kv;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.KvRequest;
import dev.tagma.internal.kv.KvRequestExecutor;
import dev.tagma.internal.kv.redis.RedisInterpreter;
import dev.tagma.internal.kv.redis.RedisRequest;

/**
 * The built-in key-value service, which a cluster's configuration calls {@code kv}. Its clients are
 * {@link KvClient} and the Redis gateway.
 */
public final class KvService implements Service {
  /** Makes the service. It keeps all its data in the replicated state, and none in fields. */
  public KvService() {}

  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    return RedisRequest.isRedisRequest(command)
        ? RedisInterpreter.execute(Decoder.decode(command, RedisRequest::read), tx)
        : KvRequestExecutor.execute(Decoder.decode(command, KvRequest::read), tx);
  }

  @Override
  public Bytes query(Bytes query, State state) {
    return RedisRequest.isRedisRequest(query)
        ? RedisInterpreter.query(Decoder.decode(query, RedisRequest::read), state)
        : KvRequestExecutor.query(Decoder.decode(query, KvRequest::read), state);
  }

  @Override
  public Footprint footprint(Bytes command) {
    return RedisRequest.isRedisRequest(command)
        ? RedisInterpreter.footprint(Decoder.decode(command, RedisRequest::read))
        : KvRequestExecutor.footprint(Decoder.decode(command, KvRequest::read));
  }
}
