package dev.tagma.internal.replica.env;

import dev.tagma.internal.stage.Stage;

/** Creates a replica's stages, on real threads or in the simulator. */
public interface StageFactory {
  /** Creates a stage. Its name appears in the metrics. */
  Stage newStage(String name);
}
