package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import java.util.HashMap;
import java.util.Map;

/**
 * One handler for each record of a sealed message type. A table that lacks one cannot be built, so
 * a new kind of message cannot be dropped unnoticed.
 *
 * @param <M> the sealed type
 */
final class HandlerTable<M> {
  /**
   * Handles a decoded message. A table calls its handlers on the message's verifier. A handler must
   * see to it that the permit is released, unless it throws a {@code MalformedException}.
   */
  interface Handler<T> {
    void handle(Link from, T message, MemoryPermit permit);
  }

  /** Collects the handlers of a table. */
  static final class Builder<M> {
    private final Class<M> sealedType;
    private final Map<Class<?>, Handler<M>> handlers = new HashMap<>();

    private Builder(Class<M> sealedType) {
      this.sealedType = sealedType;
    }

    <T extends M> Builder<M> on(Class<T> type, Handler<? super T> handler) {
      if (handlers.put(
              type, (from, message, permit) -> handler.handle(from, type.cast(message), permit))
          != null) {
        throw new IllegalStateException(type.getSimpleName() + " has two handlers");
      }
      return this;
    }

    /** Drops a kind of message that is meant for another receiver. */
    Builder<M> ignoring(Class<? extends M> type) {
      return on(type, (from, message, permit) -> permit.release());
    }

    HandlerTable<M> build() {
      for (Class<?> type : sealedType.getPermittedSubclasses()) {
        if (!handlers.containsKey(type)) {
          throw new IllegalStateException(type.getSimpleName() + " has no handler");
        }
      }
      return new HandlerTable<>(Map.copyOf(handlers));
    }
  }

  private final Map<Class<?>, Handler<M>> handlers;

  private HandlerTable(Map<Class<?>, Handler<M>> handlers) {
    this.handlers = handlers;
  }

  static <M> Builder<M> of(Class<M> sealedType) {
    return new Builder<>(sealedType);
  }

  void dispatch(Link from, M message, MemoryPermit permit) {
    requireNonNull(handlers.get(message.getClass())).handle(from, message, permit);
  }
}
