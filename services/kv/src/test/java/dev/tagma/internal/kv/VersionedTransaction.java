package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Transaction;
import dev.tagma.internal.builtin.BuiltInState;
import dev.tagma.internal.cluster.ExecutionRules;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;

/**
 * A transaction that has an execution version, as a replica's does, and lists what is asked of it.
 */
final class VersionedTransaction implements Transaction, BuiltInState {
  /** One line for each call, such as "get dkey". */
  final List<String> calls = new ArrayList<>();

  private final Transaction real;
  private final ExecutionRules rules;

  VersionedTransaction(Transaction real, ExecutionRules rules) {
    this.real = real;
    this.rules = rules;
  }

  @Override
  public ExecutionRules rules() {
    return rules;
  }

  @Override
  public boolean contains(Bytes key) {
    calls.add("contains " + key);
    return real.get(key).isPresent();
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    calls.add("get " + key);
    return real.get(key);
  }

  @Override
  public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    calls.add("scan " + prefix + " " + from);
    return real.scan(prefix, from);
  }

  @Override
  public void put(Bytes key, Bytes value) {
    calls.add("put " + key + " " + value);
    real.put(key, value);
  }

  @Override
  public void delete(Bytes key) {
    calls.add("delete " + key);
    real.delete(key);
  }

  @Override
  public Random random() {
    calls.add("random");
    return real.random();
  }

  @Override
  public Instant time() {
    return real.time();
  }

  @Override
  public Caller client() {
    return real.client();
  }
}
