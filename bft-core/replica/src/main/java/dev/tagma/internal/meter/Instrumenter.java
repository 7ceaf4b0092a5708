package dev.tagma.internal.meter;

import java.util.HashSet;
import java.util.Set;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodTooLargeException;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * The rewriter of class files, which makes their code report to the {@link Meter} of its thread. It
 * does so by inserting <i>probes</i>, which are calls of the methods of {@code Probes}.
 */
public final class Instrumenter {
  private Instrumenter() {}

  /**
   * Returns a class file with probes in every method. A method that would grow beyond the JVM's
   * size limit is instrumented again with fewer probes.
   *
   * @param isInServicePackage whether the class is in the service class's own package, so that its
   *     steps count in {@link Meter#ownSteps}
   * @throws ClassFormatError if the class file is malformed, or a method has no room even for the
   *     fewer probes
   */
  public static byte[] instrument(String className, byte[] classFile, boolean isInServicePackage) {
    Set<String> largeMethods = new HashSet<>();
    while (true) {
      try {
        return rewrite(classFile, isInServicePackage, largeMethods);
      } catch (MethodTooLargeException e) {
        if (!largeMethods.add(e.getMethodName() + e.getDescriptor())) {
          throw new ClassFormatError("the method " + className + "." + e.getMethodName()
              + " is too near the JVM's limit of 64 KiB to be metered; split it");
        }
      } catch (RuntimeException e) {
        throw new ClassFormatError("the class file of " + className + " cannot be metered: " + e);
      }
    }
  }

  private static byte[] rewrite(
      byte[] classFile, boolean isInServicePackage, Set<String> largeMethods) {
    ClassNode type = new ClassNode();
    new ClassReader(classFile).accept(type, ClassReader.EXPAND_FRAMES);
    for (MethodNode method : type.methods) {
      if (method.instructions.size() > 0) {
        new MethodInstrumenter(
                type, method, isInServicePackage, largeMethods.contains(method.name + method.desc))
            .instrument();
      }
    }
    // The stack map frames have been amended in place. Having ASM compute them anew would load
    // classes.
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    type.accept(writer);
    return writer.toByteArray();
  }
}
