#pragma once

enum {
    JUDGE_FD = 99 /* write a byte to it, and the judge answers once it has looked */
};
