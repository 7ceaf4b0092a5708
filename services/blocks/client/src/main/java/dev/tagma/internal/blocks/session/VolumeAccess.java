package dev.tagma.internal.blocks.session;

import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.client.BlockFailure;
import java.util.function.Consumer;

/**
 * The volumes that an NBD gateway serves. No method blocks. Each read, write or zeroing ends by
 * calling either {@code then} or {@code otherwise} once, on any thread.
 */
public interface VolumeAccess {
  VolumeCatalogue catalogue();

  boolean isReadOnly();

  void read(
      String volume, long offset, byte[] into, Runnable then, Consumer<BlockFailure> otherwise);

  /** Writes bytes, and calls {@code then} only when they would survive a power cut. */
  void write(
      String volume, long offset, byte[] bytes, Runnable then, Consumer<BlockFailure> otherwise);

  void zero(
      String volume, long offset, long length, Runnable then, Consumer<BlockFailure> otherwise);
}
