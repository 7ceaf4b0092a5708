package dev.tagma.internal.loader;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;

/**
 * A service that runs with its own loader as the thread's context class loader, where
 * {@link java.util.ServiceLoader} and many libraries look for classes.
 */
public record IsolatedService(ServiceClassLoader loader, Service service) implements Service {
  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    return loader.asContext(() -> service.execute(command, tx));
  }

  @Override
  public Bytes query(Bytes query, State state) {
    return loader.asContext(() -> service.query(query, state));
  }

  @Override
  public Footprint footprint(Bytes command) {
    return loader.asContext(() -> service.footprint(command));
  }
}
