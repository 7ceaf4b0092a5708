package dev.tagma.internal.nbd;

import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.client.Failure;
import java.util.function.Consumer;

/**
 * What a gateway serves. Its calls never block, and each tells once how it ended, on any thread.
 */
public interface Exports {
  Catalogue catalogue();

  boolean isReadOnly();

  void read(String volume, long offset, byte[] into, Runnable then, Consumer<Failure> otherwise);

  /** Ends well only when the bytes would survive a power cut. */
  void write(String volume, long offset, byte[] bytes, Runnable then, Consumer<Failure> otherwise);

  void zero(String volume, long offset, long length, Runnable then, Consumer<Failure> otherwise);
}
