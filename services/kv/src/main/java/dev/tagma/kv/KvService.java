package dev.tagma.kv;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.KvLogic;
import dev.tagma.internal.kv.KvRequest;
import dev.tagma.internal.kv.redis.Interpreter;
import dev.tagma.internal.kv.redis.RedisRequest;

/** The service that a cluster's configuration calls {@code kv}. {@link KvClient} speaks to it. */
public final class KvService implements Service {
  /** Makes the service, which holds no state of its own. */
  public KvService() {}

  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    return RedisRequest.isOne(command)
        ? Interpreter.execute(Decoder.decode(command, RedisRequest::read), tx)
        : KvLogic.execute(Decoder.decode(command, KvRequest::read), tx);
  }

  @Override
  public Bytes query(Bytes query, State state) {
    return RedisRequest.isOne(query)
        ? Interpreter.query(Decoder.decode(query, RedisRequest::read), state)
        : KvLogic.query(Decoder.decode(query, KvRequest::read), state);
  }

  @Override
  public Footprint footprint(Bytes command) {
    return RedisRequest.isOne(command)
        ? Interpreter.footprint(Decoder.decode(command, RedisRequest::read))
        : KvLogic.footprint(Decoder.decode(command, KvRequest::read));
  }
}
