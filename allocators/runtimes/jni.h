/* The little of JNI and JVMTI that is needed, so that no JDK is. Their specifications fix it. */
#pragma once

#include "base/util.h"

/* A JNIEnv, a JavaVM or a jvmtiEnv. */
typedef void (*const *jvm_table)(void);

/* Positions in those tables. JVMTI's specification counts from 1. */
enum {
    JNI_EXCEPTION_CLEAR = 17,
    JNI_DELETE_LOCAL_REF = 23,
    JNI_IS_SAME_OBJECT = 24,
    JNI_NEW_BYTE_ARRAY = 176,
    JNI_GET_JAVA_VM = 219,
    JNI_NEW_WEAK_GLOBAL_REF = 226,
    JNI_DELETE_WEAK_GLOBAL_REF = 227,
    VM_GET_ENV = 6,
    JVMTI_SET_EVENT_NOTIFICATION_MODE = 2 - 1,
    JVMTI_DEALLOCATE = 47 - 1,
    JVMTI_GET_CLASS_SIGNATURE = 48 - 1,
    JVMTI_GET_SOURCE_FILE_NAME = 50 - 1,
    JVMTI_GET_METHOD_NAME = 64 - 1,
    JVMTI_GET_METHOD_DECLARING_CLASS = 65 - 1,
    JVMTI_GET_LINE_NUMBER_TABLE = 70 - 1,
    JVMTI_GET_STACK_TRACE = 104 - 1,
    JVMTI_SET_EVENT_CALLBACKS = 122 - 1,
    JVMTI_ADD_CAPABILITIES = 142 - 1,
    JVMTI_SET_HEAP_SAMPLING_INTERVAL = 156 - 1
};

/* Calls one. `parameters` are the types after the table's own, in parentheses. */
#define JVM_CALL(result, table, position, parameters, ...) \
    ((result(*)(jvm_table * JVM_TYPES parameters))(*(table))[position])(table, __VA_ARGS__)
#define JVM_TYPES(...) , __VA_ARGS__

enum {
    JVMTI_VERSION_11 = 0x300b0000,
    JVMTI_ENABLE = 1,
    JVMTI_FIRST_EVENT = 50,
    JVMTI_EVENT_SAMPLED_OBJECT_ALLOC = 86,
    /* Bits of its capabilities. */
    JVMTI_CAN_GET_SOURCE_FILE_NAME = 11,
    JVMTI_CAN_GET_LINE_NUMBERS = 12,
    JVMTI_CAN_SAMPLE_OBJECTS = 43
};

struct jvmti_frame {
    void *method;
    int64_t location;
};

struct jvmti_line {
    int64_t start_location;
    int32_t line_number;
};
