#pragma once
typedef float scalar;
